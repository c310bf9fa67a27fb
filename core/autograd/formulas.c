#include "autograd/formulas.h"

#include "autograd/safeguards.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { READ_GRAD, READ_ARG, READ_SHAPE, READ_OUTPUT } read_kind;

/* Something that a formula can name: of a parameter, or of an output. */
typedef struct {
  uint8_t kind, index;
} source;

typedef struct {
  int handle;
  int count;
  uint64_t saves; /* bit n for sources[n] */
  uint8_t reads[TY_MAX_READS];
} formula;

struct ty_formulas {
  ty_derivative derivative;
  const ty_formula_host *host;
  ty_schema *schema;
  const char *word;
  bool builtin, once;
  int source_count, output_values;
  source sources[TY_MAX_READS];
  const ty_param *output[TY_MAX_PARAMS];
  char node_name[2 * TY_MAX_NAME];
  formula formula[]; /* for each parameter */
};

/* After this come `values`, one for each saved source, `saved`, one for each of their tensors, and `widths`. */
typedef struct {
  ty_node node;
  ty_formulas *formulas;
  uint64_t saves;
  int value_count, saved_count;
  ty_value *values; /* of tensors only the tag and the count */
  ty_saved *saved;
  int32_t *widths; /* the count of tensors in each parameter, then in each output */
} formula_node;

/* Recording */

static uint64_t saves_for(const ty_formulas *self, uint32_t tracked) {
  uint64_t saves = 0;
  TY_EACH_BIT(i, tracked) saves |= self->formula[i].saves;
  return saves;
}

static uint32_t keeps(const ty_derivative *derivative, uint32_t tracked) {
  const ty_formulas *self = (const ty_formulas *)derivative;
  uint32_t params = 0;
  TY_EACH_BIT(s, saves_for(self, tracked)) {
    if (self->sources[s].kind == READ_ARG) params |= 1U << self->sources[s].index;
  }
  return params;
}

static const ty_value *value_of(const ty_recording *recording, source read) {
  return read.kind == READ_OUTPUT ? &recording->outputs[read.index] : &recording->before[read.index];
}

static ty_status copy_shapes(ty_value *out, ty_engine *engine, const ty_value *value) {
  ty_tensors tensors = ty_tensors_in(value);
  bool list = value->tag == TY_V_TENSORS;
  int64_t count = 0;
  if (value->tag == TY_V_NONE) return TY_OK;
  for (int i = 0; i < tensors.count; i++) count += list + (tensors.at[i] ? tensors.at[i]->ndim : 0);
  TY_TRY(ty_list_new(out, engine, list ? (ty_tag)TY_V_SHAPES : (ty_tag)TY_V_SHAPE, count));
  int64_t *next = out->integers;
  for (int i = 0; i < tensors.count; i++) {
    int ndim = tensors.at[i] ? tensors.at[i]->ndim : 0;
    if (list) *next++ = ndim;
    for (int axis = 0; axis < ndim; axis++) *next++ = tensors.at[i]->shape[axis];
  }
  return TY_OK;
}

static int first_output(const formula_node *self, int index) {
  int first = 0;
  for (int i = 0; i < index; i++) first += self->widths[self->formulas->schema->params + i];
  return first;
}

static ty_status save_sources(formula_node *self, const ty_recording *recording) {
  ty_engine *engine = recording->engine;
  ty_value *slot = self->values;
  ty_saved *saved = self->saved;
  TY_EACH_BIT(s, self->saves) {
    source read = self->formulas->sources[s];
    const ty_value *value = value_of(recording, read);
    ty_tensors tensors = ty_tensors_in(value);
    if (read.kind == READ_SHAPE) {
      TY_TRY(copy_shapes(slot, engine, value));
    } else if (value->tag != TY_V_TENSOR && value->tag != TY_V_TENSORS) {
      TY_TRY(ty_value_copy(slot, engine, *value));
    } else {
      *slot = (ty_value){.tag = value->tag, .count = tensors.count};
      int first = read.kind == READ_OUTPUT ? first_output(self, read.index) : 0;
      for (int i = 0; i < tensors.count; i++, saved++)
        TY_TRY(read.kind == READ_ARG
                   ? ty_save(saved, tensors.at[i])
                   : ty_save_result(saved, tensors.at[i], first + i, recording->recorded, recording->levels));
    }
    slot++;
  }
  return TY_OK;
}

static bool stands_for_tensors(const ty_value *slot) { return slot->tag == TY_V_TENSOR || slot->tag == TY_V_TENSORS; }

/* The backward step */

static ty_status gradient_of(ty_tensor **out, ty_node *node, const ty_step *step, int output) {
  *out = ty_retain(step->grads[output]);
  return *out || !node->output[output].shape ? TY_OK : ty_output_zeros(out, (ty_edge){node, output});
}

/* Gives a formula one of its sources. Tensors are owned, after a failure too; other values are the node's. */
static ty_status fetch(ty_value *out, formula_node *self, const ty_step *step, int s) {
  const ty_formulas *formulas = self->formulas;
  ty_engine *engine = self->node.object.engine;
  source read = formulas->sources[s];
  ty_saved *saved = self->saved;
  ty_value slot;
  if (read.kind == READ_GRAD) {
    slot.count = self->widths[formulas->schema->params + read.index];
    slot.tag = formulas->output[read.index]->list ? TY_V_TENSORS : slot.count ? TY_V_TENSOR : TY_V_NONE;
  } else {
    int at = __builtin_popcountll(self->saves & ((UINT64_C(1) << s) - 1));
    slot = self->values[at];
    for (int i = 0; i < at; i++) saved += stands_for_tensors(&self->values[i]) ? self->values[i].count : 0;
  }
  *out = slot.tag == TY_V_TENSORS ? ty_none() : slot;
  if (!stands_for_tensors(&slot)) return TY_OK;
  if (slot.tag == TY_V_TENSORS) TY_TRY(ty_list_new(out, engine, TY_V_TENSORS, slot.count));
  ty_tensor **tensors = slot.tag == TY_V_TENSORS ? out->tensors : &out->tensor;
  if (slot.tag == TY_V_TENSOR) *tensors = NULL;
  /* A built-in formula looks at histories only to record. */
  bool with_history = !formulas->builtin || ty_is_recording(engine);
  for (int i = 0, first = read.kind == READ_GRAD ? first_output(self, read.index) : 0; i < slot.count; i++)
    TY_TRY(read.kind == READ_GRAD ? gradient_of(&tensors[i], &self->node, step, first + i)
                                  : ty_unpack(&tensors[i], &saved[i], &self->node, with_history));
  return TY_OK;
}

static ty_status run_formula(formula_node *self, const ty_step *step, int param, int first) {
  const ty_formulas *formulas = self->formulas;
  const formula *chosen = &formulas->formula[param];
  ty_engine *engine = self->node.object.engine;
  ty_value values[TY_MAX_READS], result = ty_none();
  ty_status status = TY_OK;
  int fetched = 0;
  values[0] = result;
  for (; fetched < chosen->count && status == TY_OK; fetched++)
    status = fetch(&values[fetched], self, step, chosen->reads[fetched]);
  if (status == TY_OK)
    status = formulas->host->run(&result, engine, chosen->handle, values, chosen->count,
                                 &formulas->schema->param[param], self->widths[param], formulas->builtin);
  for (int i = 0; i < fetched; i++)
    if (stands_for_tensors(&values[i])) ty_value_clear(&values[i], engine);
  ty_tensors grads = ty_tensors_in(&result);
  for (int i = 0; i < grads.count && status == TY_OK; i++) {
    if (!step->needed[first + i]) continue;
    step->results[first + i] = ty_retain(grads.at[i]);
  }
  ty_value_clear(&result, engine);
  return status;
}

static ty_status run_formulas(formula_node *self, const ty_step *step) {
  const ty_formulas *formulas = self->formulas;
  ty_tensors grads = {self->node.outputs, step->grads};
  uint64_t versions = ty_sum_of_versions(grads);
  int first = 0;
  TY_EACH_BIT(param, formulas->schema->tensor_params) {
    bool needed = false;
    for (int i = 0; i < self->widths[param]; i++) needed |= step->needed[first + i];
    if (needed && formulas->derivative.differentiable >> param & 1) {
      TY_TRY(run_formula(self, step, (int)param, first));
      if (versions != ty_sum_of_versions(grads))
        return ty_fail(TY_ESTATE, "the formula for '%s' wrote to its gradient in place, but others may read that too",
                       formulas->schema->param[param].name);
    }
    first += self->widths[param];
  }
  return TY_OK;
}

static ty_status apply(ty_node *node, const ty_step *step) {
  formula_node *self = (formula_node *)node;
  if (!self->formulas->once) return run_formulas(self, step);
  ty_modes *modes = &node->object.engine->modes, before = *modes;
  modes->flags |= TY_MODE_NO_GRAD;
  ty_status status = run_formulas(self, step);
  *modes = before;
  return status == TY_OK ? ty_guard_step(node, step, true, TY_ONCE_TEXT) : status;
}

static void release_node(ty_node *node) {
  formula_node *self = (formula_node *)node;
  for (int i = 0; i < self->saved_count; i++) ty_saved_release(&self->saved[i]);
}

static void destroy_node(ty_node *node) {
  formula_node *self = (formula_node *)node;
  for (int i = 0; i < self->value_count; i++)
    if (!stands_for_tensors(&self->values[i])) ty_value_clear(&self->values[i], node->object.engine);
  ty_derivative_release(&self->formulas->derivative, node->object.engine);
}

static void traverse_node(ty_node *node, ty_visitor *visitor) {
  const formula_node *self = (formula_node *)node;
  for (int i = 0; i < self->saved_count; i++) ty_saved_traverse(&self->saved[i], visitor);
}

static ty_status record(ty_node **out, ty_derivative *derivative, ty_recording *recording) {
  static const ty_node_class type = {apply, release_node, destroy_node, traverse_node};
  ty_formulas *formulas = (ty_formulas *)derivative;
  uint64_t saves = saves_for(formulas, recording->tracked);
  int params = formulas->schema->params, value_count = 0, saved_count = 0;
  TY_EACH_BIT(s, saves) {
    source read = formulas->sources[s];
    value_count++;
    saved_count += read.kind == READ_SHAPE ? 0 : ty_tensors_in(value_of(recording, read)).count;
  }
  size_t size = sizeof(formula_node) + sizeof(ty_value) * (size_t)value_count + sizeof(ty_saved) * (size_t)saved_count +
                sizeof(int32_t) * (size_t)(params + formulas->output_values);
  TY_TRY(ty_node_new(out, recording->engine, &type, size, recording->input_count, recording->output_count));
  formula_node *self = (formula_node *)*out;
  derivative->refs++;
  self->formulas = formulas;
  self->node.name = formulas->node_name;
  self->node.word = formulas->word;
  self->saves = saves;
  self->value_count = value_count;
  self->saved_count = saved_count;
  self->values = (ty_value *)(self + 1);
  self->saved = (ty_saved *)(self->values + value_count);
  self->widths = (int32_t *)(self->saved + saved_count);
  TY_EACH_BIT(i, formulas->schema->tensor_params) self->widths[i] = ty_tensors_in(&recording->args[i]).count;
  for (int i = 0; i < formulas->output_values; i++)
    self->widths[params + i] = ty_tensors_in(&recording->outputs[i]).count;
  TY_TRY(save_sources(self, recording));
  return ty_finish_recording(recording, *out, derivative->rule);
}

/* Declaring */

static void destroy(ty_derivative *derivative, ty_engine *engine) {
  ty_formulas *self = (ty_formulas *)derivative;
  TY_EACH_BIT(i, derivative->differentiable) self->host->drop(engine, self->formula[i].handle);
  if (derivative->rule) self->host->drop(engine, derivative->rule);
  ty_schema_release(self->schema, engine);
  free(self);
}

void ty_node_name(char name[2 * TY_MAX_NAME], const char *op_name) {
  const char *at = strrchr(op_name, ':') + 1;
  for (bool starts_word = true; *at && *at != '.'; starts_word = *at++ == '_')
    if (*at != '_') *name++ = (char)(starts_word ? toupper((unsigned char)*at) : *at);
  memcpy(name, "Backward", sizeof "Backward");
}

ty_status ty_formulas_new(ty_formulas **out, ty_engine *engine, ty_schema *schema, const char *word,
                          const ty_formula_host *host, const char *node_name, bool once) {
  ty_formulas *self = *out = calloc(1, sizeof *self + sizeof(formula) * (size_t)schema->params);
  if (!self) return ty_fail(TY_ENOMEM, "out of memory");
  self->derivative = (ty_derivative){.refs = 1, .keeps = keeps, .record = record, .destroy = destroy};
  self->host = host;
  self->schema = schema;
  schema->refs++;
  self->word = word;
  self->builtin = !engine->registry->sealed;
  self->once = once;
  for (int i = 0; i < schema->results; i++) self->output[self->output_values++] = &schema->result[i];
  TY_EACH_BIT(i, schema->results ? 0 : schema->mutated_params) self->output[self->output_values++] = &schema->param[i];
  if (node_name)
    (void)snprintf(self->node_name, sizeof self->node_name, "%s", node_name);
  else
    ty_node_name(self->node_name, schema->name);
  return TY_OK;
}

/* What follows `prefix` in `name`, or NULL. */
static const char *after(const char *name, const char *prefix) {
  return *prefix && strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool find_source(source *out, const ty_formulas *self, const char *name) {
  const ty_schema *schema = self->schema;
  int param = ty_schema_find(schema, name);
  *out = (source){READ_ARG, (uint8_t)param};
  if (param >= 0) return true;
  const char *of = after(name, "grad_");
  for (int i = 0; i < self->output_values; i++) {
    bool only = self->output_values == 1, is_tensor = ty_holds_tensors(self->output[i]);
    *out = (source){READ_GRAD, (uint8_t)i};
    if (is_tensor && ((only && strcmp(name, "grad") == 0) || (of && strcmp(of, self->output[i]->name) == 0)))
      return true;
    out->kind = READ_OUTPUT;
    if ((only && strcmp(name, "result") == 0) || strcmp(name, self->output[i]->name) == 0) return true;
  }
  TY_EACH_BIT(i, schema->tensor_params) {
    const char *suffix = after(name, schema->param[i].name);
    *out = (source){READ_SHAPE, (uint8_t)i};
    if (suffix && strcmp(suffix, "_shape") == 0) return true;
  }
  return false;
}

ty_status ty_formulas_add(ty_formulas *self, int param, int handle, const char *const *names, int count) {
  formula *added = &self->formula[param];
  *added = (formula){.handle = handle, .count = count};
  for (int i = 0; i < count; i++) {
    source read;
    if (!find_source(&read, self, names[i]))
      return ty_fail(TY_EVALUE, "the formula for '%s' has the parameter '%s': expected %s, an input or NAME_shape",
                     self->schema->param[param].name, names[i],
                     self->output_values == 1 ? "grad, result" : "grad_NAME or NAME for a result named in the schema");
    int s = 0;
    while (s < self->source_count && (self->sources[s].kind != read.kind || self->sources[s].index != read.index)) s++;
    if (s == TY_MAX_READS) return ty_fail(TY_EVALUE, "the formulas read more than %d values", TY_MAX_READS);
    self->sources[s] = read;
    self->source_count = TY_MAX(self->source_count, s + 1);
    added->reads[i] = (uint8_t)s;
    if (read.kind != READ_GRAD) added->saves |= UINT64_C(1) << s;
  }
  self->derivative.differentiable |= 1U << param;
  return TY_OK;
}
