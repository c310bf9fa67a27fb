/* The table of functions of tycho.h. Nothing that an extension hands in is trusted to fit a schema. */
#include "engine.h"

#include <stdlib.h>

static const ty_api api;

static ty_status TY_PRINTF(2) fail(ty_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  ty_set_error_v(format, args);
  va_end(args);
  return status == TY_OK || status == TY_ESCRIPT ? TY_EVALUE : status;
}

static bool has_tag_of(const ty_value *value, const ty_param *param) {
  static const int32_t tags[][2] = {[TY_T_TENSOR] = {TY_V_TENSOR, TY_V_TENSORS},
                                    [TY_T_INDEX_TENSOR] = {TY_V_TENSOR, TY_V_TENSORS},
                                    [TY_T_INT] = {TY_V_INT, TY_V_INTS},
                                    [TY_T_DIM] = {TY_V_INT, TY_V_INTS},
                                    [TY_T_INDEX] = {TY_V_INT, TY_V_INTS},
                                    [TY_T_FLOAT] = {TY_V_FLOAT, TY_V_FLOATS},
                                    [TY_T_BOOL] = {TY_V_BOOL, TY_V_BOOLS},
                                    [TY_T_STRING] = {TY_V_STRING},
                                    [TY_T_SCALAR] = {TY_V_BOOL},
                                    [TY_T_NUMBER] = {TY_V_INT},
                                    [TY_T_DTYPE] = {TY_V_DTYPE},
                                    [TY_T_DEVICE] = {TY_V_DEVICE},
                                    [TY_T_GENERATOR] = {TY_V_GENERATOR}};
  bool any_number = param->type == TY_T_SCALAR || param->type == TY_T_NUMBER;
  if (any_number && (value->tag == TY_V_INT || value->tag == TY_V_FLOAT)) return true;
  return value->tag == tags[param->type][param->list];
}

static bool fits(const ty_value *value, const ty_param *param) {
  if (value->tag == TY_V_NONE) return param->optional;
  if (!has_tag_of(value, param)) return false;
  ty_tensors tensors = ty_tensors_in(value);
  for (int i = 0; i < tensors.count; i++)
    if (tensors.at[i] ? param->type == TY_T_INDEX_TENSOR && !ty_is_integer(tensors.at[i]->dtype)
                      : !param->optional_entries)
      return false;
  return true;
}

typedef struct {
  ty_extension_kernel *kernel;
  void *data;
} foreign_kernel;

static ty_status run_foreign(ty_call *call) {
  const foreign_kernel *foreign = call->data;
  const ty_schema *schema = call->op->schema;
  ty_set_error("its kernel failed and gave no reason");
  TY_TRY(foreign->kernel(&(ty_kernel_call){&api, call->engine, call->args, call->results, foreign->data}));
  for (int i = 0; i < schema->results; i++) {
    const ty_param *result = &schema->result[i];
    if (result->mutated) {
      ty_value_clear(&call->results[i], call->engine);
      ty_return(call, i, ty_retain(call->args[result->aliased].tensor));
    }
    if (!fits(&call->results[i], result))
      return ty_fail(TY_EVALUE, "result %d of its kernel: expected %s", i + 1, ty_param_text(result));
  }
  return TY_OK;
}

static ty_status find_op(ty_op **out, const ty_engine *engine, const char *name) {
  *out = ty_op_find(engine, name);
  return *out && (*out)->schema ? TY_OK : ty_fail(TY_EVALUE, "there is no op %s", name);
}

#define PLACE "a C extension"

static ty_status define(ty_engine *engine, const char *schema) {
  ty_op *op = NULL;
  return ty_op_define(&op, engine, schema, PLACE, false);
}

static void drop_foreign(ty_engine *engine, const void *data) {
  (void)engine;
  free((void *)data);
}

static ty_status impl(ty_engine *engine, const char *name, const char *key_name, ty_extension_kernel *kernel,
                      void *data) {
  ty_op *op = NULL;
  ty_key key = TY_KEY_COMPOSITE_IMPLICIT;
  TY_TRY(find_op(&op, engine, name));
  if (key_name) TY_TRY(ty_key_parse(&key, key_name));
  foreign_kernel *foreign = malloc(sizeof *foreign);
  if (!foreign) return ty_fail(TY_ENOMEM, "out of memory");
  *foreign = (foreign_kernel){kernel, data};
  return ty_register(NULL, engine, op, key, (ty_functor){run_foreign, foreign, drop_foreign}, PLACE);
}

/* An extension launches its own kernels on the arrays that it has opened, after all that it has asked of the engine. */
static ty_status flush(ty_engine *engine) {
  TY_EACH_BIT(gpu, engine->gpu.opened) TY_TRY(engine->gpus->flush(engine, (int)gpu));
  return TY_OK;
}

/* The same for the GPU of one tensor. */
static ty_status flush_for(const ty_tensor *tensor) {
  ty_engine *engine = tensor->object.engine;
  return tensor->device.kind == TY_CPU ? TY_OK : engine->gpus->flush(engine, tensor->device.index);
}

static ty_status call(ty_value *results, int result_count, ty_engine *engine, const char *name, const ty_value *args,
                      int count) {
  ty_op *op = NULL;
  ty_value filled[TY_MAX_PARAMS];
  TY_TRY(find_op(&op, engine, name));
  const ty_schema *schema = op->schema;
  if (count > schema->params || result_count != schema->results)
    return ty_fail(TY_EVALUE, "a call with %d arguments and %d results does not fit %s", count, result_count,
                   schema->text);
  for (int i = 0; i < schema->params; i++) {
    filled[i] = i < count ? args[i] : schema->param[i].default_value;
    if (!fits(&filled[i], &schema->param[i]))
      return ty_fail(TY_EVALUE, "%s: argument %d '%s': expected %s", op->word, i + 1, schema->param[i].name,
                     ty_param_text(&schema->param[i]));
  }
  TY_TRY(ty_dispatch(results, engine, op, filled));
  ty_status status = flush(engine);
  for (int i = 0; i < result_count && status != TY_OK; i++) ty_value_clear(&results[i], engine);
  return status;
}

static ty_status empty(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                       const int64_t *shape) {
  *out = NULL;
  if (device.kind < 0 || device.kind >= TY_DEVICE_KINDS || device.index < 0 || dtype > TY_FLOAT64 || ndim < 0)
    return ty_fail(TY_EVALUE, "empty: there is no such device, dtype or count of dims");
  if (device.kind != TY_CPU) TY_TRY(engine->gpus->open(engine, device.index));
  return ty_empty(out, engine, device.kind == TY_CPU ? TY_CPU_DEVICE : device, dtype, ndim, shape);
}

static ty_status contiguous(ty_tensor **out, ty_tensor *tensor, ty_dtype dtype) {
  TY_AUTO ty_tensor *packed = NULL;
  *out = NULL;
  TY_TRY(ty_packed(&packed, tensor, dtype));
  TY_TRY(flush_for(tensor));
  return ty_alias(out, packed);
}

static ty_status open_to_read(ty_array *out, ty_tensor *tensor) {
  TY_TRY(ty_read(out, tensor));
  return flush_for(tensor);
}

static ty_status open_to_write(ty_array *out, ty_tensor *tensor) {
  TY_TRY(ty_write(out, tensor));
  return flush_for(tensor);
}

static ty_device device_of(const ty_tensor *tensor) { return tensor->device; }

static void parallel_for(int64_t count, int64_t grain, ty_task *task, void *context) {
  ty_parallel_for(count, TY_MAX(TY_MIN(grain, count), 1), task, context);
}

static const ty_api api = {.fail = fail,
                           .define = define,
                           .impl = impl,
                           .call = call,
                           .empty = empty,
                           .contiguous = contiguous,
                           .read = open_to_read,
                           .write = open_to_write,
                           .device = device_of,
                           .retain = ty_retain,
                           .release = ty_release,
                           .list = ty_list_new,
                           .copy = ty_value_copy,
                           .clear = ty_value_clear,
                           .parallel_for = parallel_for};

ty_status ty_extension_open(ty_engine *engine, const ty_extension *extension) {
  /* Only the first two fields are the same in every version. */
  if (extension->abi_version != TY_ABI_VERSION || extension->abi_revision > TY_ABI_REVISION)
    return ty_fail(TY_EVALUE,
                   "the extension was built for ABI version %u.%u, but this Tycho has %d.%d: build it again with this "
                   "Tycho's tycho.h",
                   extension->abi_version, extension->abi_revision, TY_ABI_VERSION, TY_ABI_REVISION);
  ty_set_error("it failed and gave no reason");
  ty_status status = extension->open(&api, engine);
  if (status != TY_OK) ty_blame(extension->name);
  return status;
}
