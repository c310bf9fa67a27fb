#include "io/safetensors.h"

#include "io/file.h"
#include "ops/copy.h"
#include "tensor/geometry.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define METADATA "__metadata__"
#define VERSION_KEY "tycho.version"
#define TREE_KEY "tycho.tree"
#define VERSION "1"

/* The header's length comes first, and takes as many bytes as the widest element. */
enum { LENGTH_BYTES = 8 };

static const char *const dtype_codes[TY_DTYPES] = {
    [TY_BOOL] = "BOOL", [TY_UINT8] = "U8",    [TY_INT8] = "I8",       [TY_INT16] = "I16",   [TY_INT32] = "I32",
    [TY_INT64] = "I64", [TY_FLOAT16] = "F16", [TY_BFLOAT16] = "BF16", [TY_FLOAT32] = "F32", [TY_FLOAT64] = "F64",
};

#define out_of_memory() ty_fail(TY_ENOMEM, "out of memory")
#define fail_in_tensor(status, name) ty_fail(status, "tensor '%.200s': %s", name, ty_last_error())

static ty_status check_header_length(uint64_t length) {
  if (length <= TY_MAX_HEADER_BYTES) return TY_OK;
  return ty_fail(TY_EIO, "expected a safetensors header of at most 100 MB, got one of %" PRIu64 " bytes", length);
}

/* Saving. */

typedef ty_status tensor_step(void *context, ty_named_tensor named);

/* The order in the file: the widest elements first, so that each tensor is aligned with no gap before it. */
static ty_status in_file_order(const ty_archive *archive, tensor_step *step, void *context) {
  for (int width = LENGTH_BYTES; width > 0; width /= 2)
    for (size_t i = 0; i < archive->count; i++) {
      ty_named_tensor named = archive->tensors[i];
      ty_status status = ty_dtype_size(named.tensor->dtype) == width ? step(context, named) : TY_OK;
      if (status != TY_OK) return status == TY_EIO ? status : fail_in_tensor(status, named.name);
    }
  return TY_OK;
}

typedef struct {
  json_t *header;
  json_int_t end; /* of the data so far */
} layout;

static ty_status describe_tensor(void *context, ty_named_tensor named) {
  layout *file = context;
  const ty_tensor *tensor = named.tensor;
  json_int_t begin = file->end, bytes;
  if (__builtin_mul_overflow(tensor->numel, ty_dtype_size(tensor->dtype), &bytes) ||
      __builtin_add_overflow(begin, bytes, &file->end))
    return ty_fail(TY_ESHAPE, "the size of the file overflows");
  json_t *shape = json_array();
  int failed = 0;
  for (int i = 0; i < tensor->ndim; i++) failed |= json_array_append_new(shape, json_integer(tensor->shape[i]));
  json_t *entry =
      json_pack("{ss so s[II]}", "dtype", dtype_codes[tensor->dtype], "shape", shape, "data_offsets", begin, file->end);
  failed |= json_object_set_new(file->header, named.name, entry);
  return failed ? out_of_memory() : TY_OK;
}

/* The caller frees *out. */
static ty_status make_header(char **out, const ty_archive *archive) {
  layout file = {archive->tree ? json_pack("{s{ss ss%}}", METADATA, VERSION_KEY, VERSION, TREE_KEY, archive->tree,
                                           archive->tree_length)
                               : json_object()};
  ty_status status = file.header ? in_file_order(archive, describe_tensor, &file) : out_of_memory();
  *out = status == TY_OK ? json_dumps(file.header, JSON_COMPACT) : NULL;
  json_decref(file.header);
  return status == TY_OK && !*out ? out_of_memory() : status;
}

static ty_status write_tensor(void *stream, ty_named_tensor named) {
  TY_AUTO ty_tensor *packed = NULL;
  ty_array array;
  TY_TRY(ty_packed(&packed, named.tensor, named.tensor->dtype));
  TY_TRY(ty_read(&array, packed));
  return ty_file_write(stream, array.data, (size_t)array.numel * (size_t)ty_dtype_size(array.dtype));
}

typedef struct {
  const ty_archive *archive;
  char *header;
} contents;

static ty_status write_contents(FILE *stream, void *context) {
  const contents *file = context;
  size_t text = strlen(file->header), padding = -text % LENGTH_BYTES;
  uint64_t length = text + padding;
  TY_TRY(check_header_length(length));
  TY_TRY(ty_file_write(stream, &length, LENGTH_BYTES));
  TY_TRY(ty_file_write(stream, file->header, text));
  TY_TRY(ty_file_write(stream, "       ", padding));
  return in_file_order(file->archive, write_tensor, stream);
}

ty_status ty_safetensors_save(const char *path, const ty_archive *archive) {
  contents file = {archive};
  TY_TRY(make_header(&file.header, archive));
  ty_status status = ty_file_replace(path, write_contents, &file);
  free(file.header);
  return status;
}

/* Loading. */

/* What the header says of one tensor. */
typedef struct {
  const char *name;
  ty_dtype dtype;
  ty_shape shape;
  int64_t begin, end; /* in the data, which follows the header */
} entry;

static ty_status read_header(json_t **out, int64_t *data_start, int descriptor, int64_t file_size) {
  uint64_t length;
  if (file_size < LENGTH_BYTES)
    return ty_fail(TY_EIO, "the file is truncated: its %" PRId64 " bytes cannot hold a header", file_size);
  TY_TRY(ty_file_read(&length, descriptor, 0, LENGTH_BYTES));
  if (length > TY_MAX_HEADER_BYTES && memcmp(&length, "PK\3\4", 4) == 0)
    return ty_fail(TY_EIO, "expected a safetensors header, got a zip archive, such as torch.save writes");
  TY_TRY(check_header_length(length));
  *data_start = LENGTH_BYTES + (int64_t)length;
  if (*data_start > file_size)
    return ty_fail(TY_EIO, "the file is truncated: expected %" PRIu64 " bytes of header, got %" PRId64, length,
                   file_size - LENGTH_BYTES);
  char *text = malloc(length + 1);
  if (!text) return out_of_memory();
  json_error_t error;
  ty_status status = ty_file_read(text, descriptor, LENGTH_BYTES, (int64_t)length);
  if (status == TY_OK) *out = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  free(text);
  TY_TRY(status);
  if (!*out) return ty_fail(TY_EIO, "the header is not valid JSON: %s", error.text);
  return json_is_object(*out) ? TY_OK : ty_fail(TY_EIO, "the header is not a JSON object");
}

/* The text of a string, or NULL for any other value and for a string with a NUL inside. */
static const char *text_of(const json_t *value) {
  const char *text = json_string_value(value);
  return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* Metadata of other programs is ignored. */
static ty_status take_metadata(ty_archive *archive) {
  json_t *metadata = json_object_get(archive->header, METADATA);
  json_t *version = json_object_get(metadata, VERSION_KEY), *tree = json_object_get(metadata, TREE_KEY);
  if (!version && !tree) return TY_OK;
  const char *number = text_of(version);
  if (!number || number[0] < '1' || number[strspn(number, "0123456789")] != '\0')
    return ty_fail(TY_EIO, "the metadata has no valid '" VERSION_KEY "'");
  if (strcmp(number, VERSION) != 0)
    return ty_fail(
        TY_EIO, "a newer Tycho saved it in format version %.20s, and Tycho " TY_VERSION " reads only version " VERSION,
        number);
  if (!json_is_string(tree)) return ty_fail(TY_EIO, "the metadata has no valid '" TREE_KEY "'");
  archive->tree = json_string_value(tree);
  archive->tree_length = json_string_length(tree);
  return TY_OK;
}

/* Reads a list of at most `capacity` integers, none negative. Gives their number, or -1 for anything else. */
static int parse_sizes(int64_t *out, int capacity, const json_t *list) {
  if (!json_is_array(list) || json_array_size(list) > (size_t)capacity) return -1;
  int count = (int)json_array_size(list);
  for (int i = 0; i < count; i++) {
    const json_t *size = json_array_get(list, (size_t)i);
    out[i] = json_is_integer(size) ? json_integer_value(size) : -1;
    if (out[i] < 0) return -1;
  }
  return count;
}

static ty_status parse_dtype(ty_dtype *out, const char *code) {
  if (!code) return ty_fail(TY_EIO, "the header gives no dtype");
  for (*out = 0; (int)*out < TY_DTYPES; ++*out)
    if (strcmp(code, dtype_codes[*out]) == 0) return TY_OK;
  return ty_fail(TY_EIO, "expected the dtype BOOL, U8, I8, I16, I32, I64, F16, BF16, F32 or F64, got '%.20s'", code);
}

static ty_status parse_entry(entry *out, const json_t *fields) {
  int64_t offsets[2], numel, bytes;
  TY_TRY(parse_dtype(&out->dtype, text_of(json_object_get(fields, "dtype"))));
  out->shape.ndim = parse_sizes(out->shape.size, TY_MAX_DIMS, json_object_get(fields, "shape"));
  if (out->shape.ndim < 0) return ty_fail(TY_EIO, "expected a shape of at most %d sizes, none negative", TY_MAX_DIMS);
  if (parse_sizes(offsets, 2, json_object_get(fields, "data_offsets")) != 2 || offsets[1] < offsets[0])
    return ty_fail(TY_EIO, "expected two data_offsets, in order and not negative");
  out->begin = offsets[0];
  out->end = offsets[1];
  TY_TRY(ty_count_elements(&numel, out->shape.ndim, out->shape.size));
  if (__builtin_mul_overflow(numel, ty_dtype_size(out->dtype), &bytes) || bytes != out->end - out->begin)
    return ty_fail(TY_EIO, "its data_offsets span %" PRId64 " bytes, which does not fit the dtype %s and the shape %s",
                   out->end - out->begin, dtype_codes[out->dtype],
                   ty_shape_text(out->shape.ndim, out->shape.size).text);
  return TY_OK;
}

static int compare_entries(const void *left, const void *right) {
  const entry *a = left, *b = right;
  return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

/* Sorts the entries, which must cover the data exactly once. So no file makes a load take more than its own size. */
static ty_status check_coverage(entry *entries, size_t count, int64_t data_bytes) {
  qsort(entries, count, sizeof *entries, compare_entries);
  int64_t end = 0;
  for (size_t i = 0; i < count; end = entries[i++].end) {
    if (entries[i].begin < end)
      return ty_fail(TY_EIO, "the tensors '%.200s' and '%.200s' overlap", entries[i - 1].name, entries[i].name);
    if (entries[i].begin > end)
      return ty_fail(TY_EIO, "the data has a gap before the tensor '%.200s'", entries[i].name);
  }
  if (end == data_bytes) return TY_OK;
  return ty_fail(TY_EIO, "the file %s: expected %" PRId64 " bytes of data, got %" PRId64,
                 end > data_bytes ? "is truncated" : "goes on after its last tensor", end, data_bytes);
}

static ty_status read_tensor(ty_tensor **out, ty_engine *engine, const entry *source, int descriptor, int64_t start) {
  ty_array array;
  TY_TRY(ty_empty(out, engine, TY_CPU_DEVICE, source->dtype, source->shape.ndim, source->shape.size));
  TY_TRY(ty_write(&array, *out));
  TY_TRY(ty_file_read(array.data, descriptor, start + source->begin, source->end - source->begin));
  if (source->dtype == TY_BOOL) { /* kernels rely on 0 and 1 */
    uint8_t *bytes = array.data;
    for (int64_t i = 0; i < array.numel; i++) bytes[i] = bytes[i] != 0;
  }
  return TY_OK;
}

static ty_status read_tensors(ty_archive *archive, ty_engine *engine, entry *entries, int descriptor, int64_t start,
                              int64_t file_size) {
  size_t count = 0;
  const char *name;
  json_t *fields;
  json_object_foreach(archive->header, name, fields) {
    if (strcmp(name, METADATA) == 0) continue;
    entries[count].name = name;
    if (parse_entry(&entries[count++], fields) != TY_OK) return fail_in_tensor(TY_EIO, name);
  }
  TY_TRY(check_coverage(entries, count, file_size - start));
  for (size_t i = 0; i < count; i++) {
    ty_named_tensor *named = &archive->tensors[archive->count++];
    named->name = entries[i].name;
    ty_status status = read_tensor(&named->tensor, engine, &entries[i], descriptor, start);
    if (status != TY_OK) return fail_in_tensor(status, named->name);
  }
  return TY_OK;
}

static ty_status read_archive(ty_archive *archive, ty_engine *engine, int descriptor, int64_t file_size) {
  int64_t start;
  TY_TRY(read_header(&archive->header, &start, descriptor, file_size));
  TY_TRY(take_metadata(archive));
  size_t capacity = json_object_size(archive->header) + 1;
  archive->tensors = calloc(capacity, sizeof *archive->tensors);
  entry *entries = calloc(capacity, sizeof *entries);
  ty_status status = archive->tensors && entries ? read_tensors(archive, engine, entries, descriptor, start, file_size)
                                                 : out_of_memory();
  free(entries);
  return status;
}

ty_status ty_safetensors_load(ty_archive *out, ty_engine *engine, const char *path) {
  *out = (ty_archive){0};
  int descriptor;
  int64_t size;
  TY_TRY(ty_file_open(&descriptor, &size, path));
  ty_status status = read_archive(out, engine, descriptor, size);
  close(descriptor);
  if (status != TY_OK) ty_archive_clear(out);
  return status;
}

void ty_archive_clear(ty_archive *archive) {
  for (size_t i = 0; i < archive->count; i++) ty_release(archive->tensors[i].tensor);
  free(archive->tensors);
  json_decref(archive->header);
  *archive = (ty_archive){0};
}
