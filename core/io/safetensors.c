#include "io/safetensors.h"

#include "io/json.h"

#include <stdlib.h>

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

#define fail_in_tensor(status, name) ty_fail(status, "tensor '%.200s': %s", name, ty_last_error())

static ty_status check_header_length(uint64_t length) {
  if (length <= TY_MAX_HEADER_BYTES) return TY_OK;
  return ty_fail(TY_EIO, "expected a safetensors header of at most 100 MB, got one of %" PRIu64 " bytes", length);
}

/* Saving. */

typedef struct {
  json_t *header;
  json_int_t end; /* of the data so far */
} layout;

static ty_status describe_tensor(layout *file, ty_named_tensor named) {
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
  return failed ? ty_out_of_memory() : TY_OK;
}

/* NULL if memory is out. json_dumps would leave out a key that it has no memory for. */
static char *dump_header(const json_t *header) {
  size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
  char *text = length ? calloc(length + 1, 1) : NULL;
  if (!text || json_dumpb(header, text, length, JSON_COMPACT) == length) return text;
  free(text);
  return NULL;
}

static ty_status write_header(ty_outfile *output, const char *text) {
  size_t bytes = strlen(text), padding = -bytes % LENGTH_BYTES;
  uint64_t length = bytes + padding;
  TY_TRY(check_header_length(length));
  TY_TRY(ty_outfile_write(output, &length, LENGTH_BYTES));
  TY_TRY(ty_outfile_write(output, text, bytes));
  return ty_outfile_write(output, "       ", padding);
}

ty_status ty_safetensors_write_header(ty_outfile *output, const ty_named_tensor *tensors, size_t count,
                                      const char *tree) {
  layout file = {tree ? json_pack("{s{ss ss}}", METADATA, VERSION_KEY, VERSION, TREE_KEY, tree) : json_object()};
  ty_status status = file.header ? TY_OK : ty_out_of_memory();
  for (size_t i = 0; i < count && status == TY_OK; i++) {
    status = describe_tensor(&file, tensors[i]);
    if (status != TY_OK) status = fail_in_tensor(status, tensors[i].name);
  }
  char *text = status == TY_OK ? dump_header(file.header) : NULL;
  json_decref(file.header);
  if (status == TY_OK) status = text ? write_header(output, text) : ty_out_of_memory();
  free(text);
  return status;
}

/* Loading. */

static ty_status read_json(json_t **out, ty_infile *input) {
  uint64_t length;
  int64_t file_size = input->size;
  if (file_size < LENGTH_BYTES)
    return ty_fail(TY_EIO, "the file is truncated: its %" PRId64 " bytes cannot hold a header", file_size);
  TY_TRY(ty_infile_read(input, &length, LENGTH_BYTES, "header"));
  if (length > TY_MAX_HEADER_BYTES && memcmp(&length, "PK\3\4", 4) == 0)
    return ty_fail(TY_EIO, "expected a safetensors header, got a zip archive, such as torch.save writes");
  if (memcmp(&length, "version ", LENGTH_BYTES) == 0)
    return ty_fail(TY_EIO, "expected a safetensors header, got a Git LFS pointer: fetch the file with 'git lfs pull'");
  TY_TRY(check_header_length(length));
  if ((int64_t)length > file_size - LENGTH_BYTES)
    return ty_fail(TY_EIO, "the file is truncated: expected %" PRIu64 " bytes of header, got %" PRId64, length,
                   file_size - LENGTH_BYTES);
  char *text = malloc(length + 1);
  if (!text) return ty_out_of_memory();
  json_error_t error;
  ty_status status = ty_infile_read(input, text, length, "header");
  if (status == TY_OK) status = ty_json_parse(out, &error, text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL);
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

static ty_status parse_entry(ty_archive_entry *out, const json_t *fields) {
  int64_t offsets[2], numel, bytes;
  TY_TRY(parse_dtype(&out->stored.dtype, text_of(json_object_get(fields, "dtype"))));
  out->stored.shape.ndim = parse_sizes(out->stored.shape.size, TY_MAX_DIMS, json_object_get(fields, "shape"));
  if (out->stored.shape.ndim < 0)
    return ty_fail(TY_EIO, "expected a shape of at most %d sizes, none negative", TY_MAX_DIMS);
  if (parse_sizes(offsets, 2, json_object_get(fields, "data_offsets")) != 2 || offsets[1] < offsets[0])
    return ty_fail(TY_EIO, "expected two data_offsets, in order and not negative");
  out->begin = offsets[0];
  out->end = offsets[1];
  TY_TRY(ty_count_elements(&numel, out->stored.shape.ndim, out->stored.shape.size));
  if (__builtin_mul_overflow(numel, ty_dtype_size(out->stored.dtype), &bytes) || bytes != out->end - out->begin)
    return ty_fail(TY_EIO, "its data_offsets span %" PRId64 " bytes, which does not fit the dtype %s and the shape %s",
                   out->end - out->begin, dtype_codes[out->stored.dtype],
                   ty_shape_text(out->stored.shape.ndim, out->stored.shape.size).text);
  return TY_OK;
}

static int compare_entries(const void *left, const void *right) {
  const ty_archive_entry *a = left, *b = right;
  return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

/* Sorts the entries, which must cover the data exactly once. So no file makes a load take more than its own size. */
static ty_status check_coverage(ty_archive_entry *entries, size_t count, int64_t data_bytes) {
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

ty_status ty_safetensors_read_header(ty_archive *out, ty_infile *input) {
  TY_TRY(read_json(&out->header, input));
  TY_TRY(take_metadata(out));
  out->entries = calloc(json_object_size(out->header) + 1, sizeof *out->entries);
  if (!out->entries) return ty_out_of_memory();
  const char *name;
  json_t *fields;
  json_object_foreach(out->header, name, fields) {
    if (strcmp(name, METADATA) == 0) continue;
    ty_archive_entry *entry = &out->entries[out->count++];
    entry->name = name;
    if (parse_entry(entry, fields) != TY_OK) return fail_in_tensor(TY_EIO, name);
  }
  return check_coverage(out->entries, out->count, input->size - input->offset);
}

void ty_archive_clear(ty_archive *archive) {
  free(archive->entries);
  json_decref(archive->header);
  *archive = (ty_archive){0};
}
