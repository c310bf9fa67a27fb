#include "autograd/forward.h"

/* The tensor that keeps the tangent of `self`, or would. */
static ty_tensor *holder_of(const ty_tensor *self, int level) {
  const ty_tensor *holder = self;
  for (const ty_tensor *at = self, *from = NULL; at;) {
    const ty_tangent *entry = ty_tangent_find(at, level);
    bool passes_on = entry && entry->until && from && from->object.serial <= entry->until;
    if (at->storage == self->storage)
      holder = at;
    else if (!passes_on)
      break;
    from = at;
    at = !entry ? at->history.base : entry->until && !passes_on ? NULL : entry->holder;
  }
  return (ty_tensor *)holder;
}

static const ty_tangent *entry_of(const ty_tensor *self, int level) {
  const ty_tangent *entry = ty_tangent_find(holder_of(self, level), level);
  return entry && (entry->value || entry->lost) ? entry : NULL;
}

uint32_t ty_levels_of(const ty_tensor *self) {
  uint32_t levels = 0;
  TY_EACH_BIT(level, self->object.engine->open_levels)
  levels |= (uint32_t)(entry_of(self, (int)level) != NULL) << level;
  return levels;
}

static int64_t last_offset(const ty_tensor *self) {
  int64_t last = self->offset;
  for (int axis = 0; axis < self->ndim; axis++) last += (self->shape[axis] - 1) * self->stride[axis];
  return last;
}

ty_status ty_tangent_of(ty_tensor **out, ty_tensor *self, int level) {
  const ty_tangent *entry = entry_of(self, level);
  *out = NULL;
  if (!entry) return TY_OK;
  if (entry->lost)
    return ty_fail(TY_ESTATE, "a call failed after it had written in place, so the new values have no tangent: compute "
                              "that tensor again");
  const ty_history *kept = &entry->owner->history;
  if (kept->base && kept->origin == TY_VIEW_IN_FUNCTION && kept->base_version != ty_version_count(self))
    return ty_fail(TY_ESTATE,
                   "this view was made inside a Function or an op with a backward of its own, and %s has since written "
                   "to its memory, so it has no tangent: clone it before the write",
                   self->version->writer);
  TY_AUTO ty_tensor *whole = ty_retain(entry->value);
  if (self->offset + entry->shift == whole->offset && ty_same_layout(self, whole)) {
    *out = ty_take(&whole);
    return TY_OK;
  }
  if (self->numel &&
      (self->offset + entry->shift < whole->offset || last_offset(self) + entry->shift > last_offset(whole)))
    return ty_fail(TY_ESTATE, "this view shows elements outside the dual tensor that it was taken of");
  ty_window window = ty_window_of(self, self->numel ? -entry->shift : self->offset);
  return ty_look_through(out, whole, &window);
}

ty_status ty_share_tangents(ty_tensor *self, ty_tensor *source, uint32_t levels) {
  TY_EACH_BIT(level, levels) TY_TRY(ty_tangent_put(self, (int)level, NULL, source));
  return TY_OK;
}

ty_status ty_share_view_tangents(ty_tensor *self, ty_tensor *source) {
  TY_EACH_BIT(level, self->object.engine->open_levels) {
    ty_tensor *holder = holder_of(source, (int)level);
    if (holder != holder_of(self, (int)level)) TY_TRY(ty_tangent_put(self, (int)level, NULL, holder));
  }
  return TY_OK;
}

ty_status ty_dual_alias(ty_tensor **out, ty_tensor *self) {
  TY_TRY(ty_alias(out, self));
  ty_status status = self->object.engine->open_levels ? ty_share_tangents(*out, self, ty_levels_of(self)) : TY_OK;
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

ty_status ty_forget_tangents(ty_tensor *self) {
  TY_EACH_BIT(level, ty_levels_of(self)) {
    TY_AUTO ty_tensor *heir = NULL;
    ty_tensor *holder = holder_of(self, (int)level);
    const ty_tangent *entry = ty_tangent_find(holder, (int)level);
    TY_TRY(ty_alias(&heir, holder));
    TY_TRY(ty_tangent_put(heir, (int)level, holder == self ? entry->value : NULL, holder == self ? NULL : holder));
    if (holder == self) heir->history.tangents->shift = entry->shift;
    if (holder == self) heir->history.tangents->lost = entry->lost;
    TY_TRY(ty_tangent_put(self, (int)level, NULL, heir));
    self->history.tangents->until = self->object.engine->serial;
  }
  return TY_OK;
}

ty_status ty_reserve_tangents(ty_tensor *self, uint32_t levels) {
  TY_EACH_BIT(level, levels) {
    ty_tensor *holder = holder_of(self, (int)level);
    if (!ty_tangent_find(holder, (int)level)) TY_TRY(ty_tangent_put(holder, (int)level, NULL, NULL));
  }
  return TY_OK;
}

void ty_lose_tangents(ty_tensor *self, uint32_t levels) {
  TY_EACH_BIT(level, levels) {
    ty_tangent *entry = ty_tangent_find(holder_of(self, (int)level), (int)level);
    if (!entry) continue;
    entry->lost = true;
    entry->until = 0;
    ty_release(ty_take(&entry->value));
    ty_release(ty_take(&entry->holder));
  }
}

/* Copies `values`, or zeros for NULL, into a tangent. */
static ty_status overwrite(ty_tensor *tangent, ty_tensor *values) {
  if (!tangent) return TY_OK;
  ty_engine *engine = tangent->object.engine;
  TY_AUTO ty_tensor *zero = NULL;
  int64_t no_sizes[1] = {0};
  if (!values)
    TY_TRY(TY_CALL(&zero, engine, TY_OP_ZEROS, ty_ints(0, no_sizes), ty_dtype_value(tangent->dtype),
                   ty_device_value(tangent->device)));
  return TY_CALL(NULL, engine, TY_OP_COPY_, ty_tensor_value(tangent), ty_tensor_value(values ? values : zero));
}

static ty_status put_copy(ty_tensor *self, int level, ty_tensor *values) {
  if (ty_overlaps_itself(self))
    return ty_fail(TY_ESTATE, "a tensor of which several elements are the same memory, as after expand, cannot hold a "
                              "tangent: clone it first");
  TY_AUTO ty_tensor *copy = NULL;
  ty_window window = ty_window_of(self, 0);
  TY_TRY(ty_empty_window(&copy, self->object.engine, &window, self->dtype, self->device));
  TY_TRY(overwrite(copy, values));
  return ty_tangent_put(self, level, copy, NULL);
}

static bool can_serve(const ty_tensor *tangent, const ty_tensor *self) {
  return tangent->dtype == self->dtype && ty_same_device(tangent->device, self->device) &&
         ty_same_layout(tangent, self) && tangent->storage != self->storage && !ty_is_inference(tangent);
}

/* While it works on a level, that and those above it do not exist. */
static ty_modes enter_level(ty_engine *engine, int level) {
  ty_modes before = engine->modes;
  engine->modes.hidden_levels |= engine->open_levels >> level << level;
  return before;
}

ty_status ty_set_tangent(ty_tensor *self, int level, ty_tensor *tangent) {
  if (!tangent || can_serve(tangent, self)) return ty_tangent_put(self, level, tangent, NULL);
  ty_modes modes = enter_level(self->object.engine, level);
  ty_status status = put_copy(self, level, tangent);
  self->object.engine->modes = modes;
  return status;
}

static ty_status write_tangent(ty_tensor *self, int level, ty_tensor *values) {
  TY_AUTO ty_tensor *window = NULL;
  if (!entry_of(self, level)) {
    if (!values) return TY_OK;
    TY_TRY(put_copy(holder_of(self, level), level, NULL));
  }
  TY_TRY(ty_tangent_of(&window, self, level));
  return overwrite(window, values);
}

ty_status ty_zero_tangents(ty_tensor *self, uint32_t levels) {
  TY_EACH_BIT(level, levels) {
    ty_modes modes = enter_level(self->object.engine, (int)level);
    ty_status status = write_tangent(self, (int)level, NULL);
    self->object.engine->modes = modes;
    TY_TRY(status);
  }
  return TY_OK;
}

/* The tangent of an input that the call wrote to is about to be overwritten too, so the rule gets a copy of it. */
static ty_status gather_tangent(ty_tensor **out, const ty_recording *recording, ty_tensor *input, int level) {
  TY_TRY(ty_tangent_of(out, input, level));
  for (int i = 0; *out && recording->mutated && i < recording->output_values; i++) {
    ty_tensors outputs = ty_tensors_in(&recording->outputs[i]);
    for (int j = 0; j < outputs.count; j++) {
      if (!outputs.at[j] || outputs.at[j]->storage != input->storage) continue;
      TY_AUTO ty_tensor *live = ty_take(out);
      return TY_CALL(out, recording->engine, TY_OP_CLONE, ty_tensor_value(live));
    }
  }
  return TY_OK;
}

static ty_status install(const ty_recording *recording, ty_tensor *output, int level, ty_tensor *tangent) {
  if (tangent && !ty_broadcasts_to(tangent->ndim, tangent->shape, output->ndim, output->shape))
    return ty_fail(TY_ESHAPE, "expected a tangent of the result's shape %s, got %s", TY_SHAPE(output),
                   TY_SHAPE(tangent));
  if (ty_written_input(recording, output) >= 0) return write_tangent(output, level, tangent);
  if (!tangent && !output->history.base) return TY_OK;
  if (!tangent || (can_serve(tangent, output) && ty_is_unshared(tangent)))
    return ty_tangent_put(output, level, tangent, NULL);
  return put_copy(output, level, tangent);
}

static ty_status push_level(ty_push *push, int level) {
  const ty_recording *recording = push->recording;
  ty_engine *engine = recording->engine;
  TY_TRY(ty_list_new(&push->tangents, engine, TY_V_TENSORS, recording->input_count));
  ty_tensor **next = push->tangents.tensors;
  for (int i = 0; i < recording->arg_values; i++) {
    ty_tensors inputs = ty_tensors_in(&recording->args[i]);
    for (int j = 0; j < inputs.count; j++, next++)
      if (inputs.at[j] && ty_arg_in(recording->differentiable, i))
        TY_TRY(gather_tangent(next, recording, inputs.at[j], level));
  }
  TY_TRY(engine->host->push_forward(engine->host, push));
  ty_value_clear(&push->tangents, engine);
  for (int i = 0, at = 0; i < recording->output_values; i++) {
    ty_tensors outputs = ty_tensors_in(&recording->outputs[i]);
    for (int j = 0; j < outputs.count; j++, at++) {
      if (!outputs.at[j] || !ty_is_floating(outputs.at[j]->dtype)) continue;
      bool constant = recording->constant && recording->constant[at];
      TY_TRY(install(recording, outputs.at[j], level, constant ? NULL : push->results->tensors[at]));
    }
  }
  return TY_OK;
}

ty_status ty_push_tangents(const ty_recording *recording, ty_node *node, int rule) {
  ty_engine *engine = recording->engine;
  TY_EACH_BIT(level, recording->levels & engine->open_levels) {
    ty_value results = ty_none();
    ty_push push = {.recording = recording, .node = node, .rule = rule, .results = &results};
    ty_modes modes = enter_level(engine, (int)level);
    ty_status status = push_level(&push, (int)level);
    engine->modes = modes;
    ty_value_clear(&push.tangents, engine);
    ty_value_clear(&results, engine);
    TY_TRY(status);
  }
  return TY_OK;
}

bool ty_node_is_dual(const ty_node *node) {
  const ty_engine *engine = node->object.engine;
  TY_EACH_BIT(level, node->levels & ty_visible_levels(engine)) {
    if (engine->level_opened[level] < node->object.serial) return true;
  }
  return false;
}
