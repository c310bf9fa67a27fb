#include "dispatch/schema.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

enum { MAX_DEFAULT_LIST = 64 };

typedef struct {
  ty_engine *engine;
  const char *text, *at;
  ty_schema head;
  ty_param param[TY_MAX_PARAMS], result[TY_MAX_RESULTS];
} parser;

static const struct {
  const char *word;
  ty_type type;
} type_words[] = {
    {"Tensor", TY_T_TENSOR}, {"IndexTensor", TY_T_INDEX_TENSOR},
    {"int", TY_T_INT},       {"SymInt", TY_T_INT},
    {"Dim", TY_T_DIM},       {"Index", TY_T_INDEX},
    {"float", TY_T_FLOAT},   {"bool", TY_T_BOOL},
    {"str", TY_T_STRING},    {"Scalar", TY_T_SCALAR},
    {"Number", TY_T_NUMBER}, {"ScalarType", TY_T_DTYPE},
    {"Device", TY_T_DEVICE}, {"Generator", TY_T_GENERATOR},
};

static bool is_whole(const ty_param *param) { return param->type >= TY_T_INT && param->type <= TY_T_INDEX; }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

static void skip_space(parser *p) {
  while (*p->at == ' ' || *p->at == '\t' || *p->at == '\r' || *p->at == '\n') p->at++;
}

static ty_status expected(parser *p, const char *what) {
  skip_space(p);
  if (!*p->at) return ty_fail(TY_EVALUE, "expected %s at the end of the schema '%s'", what, p->text);
  return ty_fail(TY_EVALUE, "expected %s at '%.20s' in the schema '%s'", what, p->at, p->text);
}

static bool accept(parser *p, const char *token) {
  skip_space(p);
  if (*p->at != *token) return false;
  size_t length = strlen(token);
  if (strncmp(p->at, token, length) != 0) return false;
  if (is_letter(token[0]) && (is_letter(p->at[length]) || is_digit(p->at[length]))) return false;
  p->at += length;
  return true;
}

/* Adds an identifier to the end of `name`. */
static ty_status read_name(parser *p, char *name, const char *what) {
  skip_space(p);
  size_t length = 0;
  while (is_letter(p->at[length]) || (length && is_digit(p->at[length]))) length++;
  if (length == 0) return expected(p, what);
  if (length >= TY_MAX_NAME - 1) return expected(p, "a shorter name");
  strncat(name, p->at, length);
  p->at += length;
  return TY_OK;
}

static bool read_integer(parser *p, int64_t *out) {
  char *end = NULL;
  errno = 0;
  *out = strtoll(p->at, &end, 10);
  if (end == p->at || errno || *end == '.' || *end == 'e' || *end == 'E') return false;
  p->at = end;
  return true;
}

/* The host may have set a locale whose decimal point is a comma. */
static bool read_real(parser *p, double *out) {
  char *end = NULL;
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return false;
  *out = strtod_l(p->at, &end, plain);
  freelocale(plain);
  bool found = end != p->at;
  p->at = end;
  return found;
}

static ty_status read_alias(parser *p, ty_param *param) {
  skip_space(p);
  if (param->type != TY_T_TENSOR || !is_letter(*p->at)) return expected(p, "a letter, as in Tensor(a) or Tensor(a!),");
  param->alias = *p->at++;
  param->mutated = accept(p, "!");
  if (accept(p, "->") && !accept(p, "*")) return expected(p, "'*'");
  return accept(p, ")") ? TY_OK : expected(p, "')'");
}

static ty_status read_type(parser *p, ty_param *param) {
  int i = 0;
  while (i < TY_COUNT(type_words) && !accept(p, type_words[i].word)) i++;
  if (i == TY_COUNT(type_words))
    return expected(p, "a type (Tensor, int, float, bool, str, Scalar, ScalarType, Device or Generator)");
  *param = (ty_param){.type = (uint8_t)type_words[i].type, .aliased = -1};
  if (accept(p, "(")) TY_TRY(read_alias(p, param));
  param->optional = accept(p, "?");
  if (!accept(p, "[")) return TY_OK;
  if (param->type > TY_T_BOOL) return expected(p, "no list of this type");
  if (param->optional && !ty_holds_tensors(param)) return expected(p, "no list of optional entries");
  int64_t repeat = 0;
  if (read_integer(p, &repeat) && (repeat < 1 || repeat > TY_MAX_DIMS)) return expected(p, "a length from 1 to 16");
  if (!accept(p, "]")) return expected(p, "']'");
  param->list = true;
  param->repeat = is_whole(param) ? (int32_t)repeat : 0;
  param->optional_entries = param->optional;
  param->optional = accept(p, "?");
  return TY_OK;
}

/* Reads a number or a boolean of the parameter's type. */
static bool read_literal(parser *p, const ty_param *param, ty_value *out) {
  bool any_number = param->type == TY_T_SCALAR || param->type == TY_T_NUMBER;
  if (param->type == TY_T_BOOL || param->type == TY_T_SCALAR) {
    *out = ty_bool(accept(p, "True") || accept(p, "true"));
    if (out->integer || accept(p, "False") || accept(p, "false")) return true;
  }
  *out = ty_int(0);
  if ((is_whole(param) || any_number) && read_integer(p, &out->integer)) return true;
  *out = ty_float(0);
  return (param->type == TY_T_FLOAT || any_number) && read_real(p, &out->real);
}

static ty_status read_default_list(parser *p, ty_param *param) {
  ty_value entry;
  int64_t entries[MAX_DEFAULT_LIST]; /* the bits of a double, for floats */
  ty_value list = ty_ints(0, entries);
  if (!is_whole(param))
    list.tag = ty_holds_tensors(param) ? TY_V_TENSORS : param->type == TY_T_FLOAT ? TY_V_FLOATS : TY_V_BOOLS;
  if (param->repeat && read_literal(p, param, &entry)) {
    while (list.count < param->repeat) entries[list.count++] = entry.integer;
  } else if (!accept(p, "[")) {
    return expected(p, "a list as the default");
  } else if (!accept(p, "]")) {
    do {
      if (list.count == MAX_DEFAULT_LIST || !read_literal(p, param, &entry)) return expected(p, "an entry of the list");
      entries[list.count++] = entry.integer;
    } while (accept(p, ","));
    if (!accept(p, "]")) return expected(p, "']'");
  }
  return ty_value_copy(&param->default_value, p->engine, list);
}

static ty_status read_default_string(parser *p, ty_param *param) {
  char text[256] = "";
  skip_space(p);
  const char *close = *p->at == '"' || *p->at == '\'' ? strchr(p->at + 1, *p->at) : NULL;
  if (!close || close - p->at > (ptrdiff_t)sizeof text) return expected(p, "a short quoted string as the default");
  ty_value string = {.tag = TY_V_STRING, .count = (int32_t)(close - p->at - 1), .string = text};
  memcpy(text, p->at + 1, (size_t)string.count);
  p->at = close + 1;
  if (param->type == TY_T_STRING) return ty_value_copy(&param->default_value, p->engine, string);
  param->default_value.tag = TY_V_DEVICE;
  return ty_device_parse(&param->default_value.device, text);
}

static ty_status read_default(parser *p, ty_param *param) {
  param->has_default = true;
  if (param->optional && accept(p, "None")) return TY_OK;
  if (param->list) return read_default_list(p, param);
  if (param->type == TY_T_STRING || param->type == TY_T_DEVICE) return read_default_string(p, param);
  for (ty_dtype dtype = 0; param->type == TY_T_DTYPE && (int)dtype < TY_DTYPES; dtype++) {
    param->default_value = ty_dtype_value(dtype);
    if (accept(p, ty_dtype_name(dtype))) return TY_OK;
  }
  if (read_literal(p, param, &param->default_value)) return TY_OK;
  return expected(p, "a default of the parameter's type (None needs a '?' after the type)");
}

static ty_status read_param(parser *p) {
  ty_schema *head = &p->head;
  if (head->params == TY_MAX_PARAMS) return expected(p, "at most 32 parameters");
  ty_param *param = &p->param[head->params];
  TY_TRY(read_type(p, param));
  TY_TRY(read_name(p, param->name, "the parameter's name"));
  for (int i = 0; i < head->params; i++)
    if (strcmp(p->param[i].name, param->name) == 0)
      return ty_fail(TY_EVALUE, "the schema '%s' has two parameters named '%s'", p->text, param->name);
  int index = head->params++;
  head->tensor_params |= (uint32_t)ty_holds_tensors(param) << index;
  head->mutated_params |= (uint32_t)param->mutated << index;
  if (param->type == TY_T_DEVICE && head->device_param < 0) head->device_param = index;
  return accept(p, "=") ? read_default(p, param) : TY_OK;
}

static ty_status read_params(parser *p) {
  int positional = -1;
  if (!accept(p, "(")) return expected(p, "'('");
  if (!accept(p, ")")) {
    do {
      if (positional < 0 && accept(p, "*"))
        positional = p->head.params;
      else
        TY_TRY(read_param(p));
    } while (accept(p, ","));
    if (!accept(p, ")")) return expected(p, "',' or ')'");
  }
  p->head.positional = positional < 0 ? p->head.params : positional;
  return TY_OK;
}

static ty_status read_result(parser *p) {
  if (p->head.results == TY_MAX_RESULTS) return expected(p, "at most 16 results");
  ty_param *result = &p->result[p->head.results++];
  TY_TRY(read_type(p, result));
  skip_space(p);
  if (is_letter(*p->at)) TY_TRY(read_name(p, result->name, "the result's name"));
  if (!result->alias) return TY_OK;
  for (int i = p->head.params - 1; i >= 0; i--)
    if (p->param[i].alias == result->alias) result->aliased = (int8_t)i;
  const ty_param *param = result->aliased < 0 ? NULL : &p->param[result->aliased];
  if (!param || param->list || param->optional || (result->mutated && (!param->mutated || result->list)))
    return ty_fail(TY_EVALUE, "the schema '%s' has a result Tensor(%c%s), but no single parameter of that type",
                   p->text, result->alias, result->mutated ? "!" : "");
  p->head.has_views |= !result->mutated;
  return TY_OK;
}

static ty_status read_results(parser *p) {
  if (!accept(p, "->")) return expected(p, "'->' and the results");
  if (!accept(p, "(")) return read_result(p);
  if (accept(p, ")")) return TY_OK;
  do TY_TRY(read_result(p));
  while (accept(p, ","));
  return accept(p, ")") ? TY_OK : expected(p, "',' or ')'");
}

static ty_status read_schema(parser *p) {
  char *name = p->head.name;
  TY_TRY(read_name(p, name, "a name such as demo::add"));
  if (!accept(p, "::")) return expected(p, "'::' (an op's name starts with a namespace, as in demo::add)");
  memcpy(name + strlen(name), "::", sizeof "::");
  TY_TRY(read_name(p, name, "the op's name"));
  if (accept(p, ".")) {
    memcpy(name + strlen(name), ".", sizeof ".");
    TY_TRY(read_name(p, name, "the overload's name"));
  }
  TY_TRY(read_params(p));
  TY_TRY(read_results(p));
  skip_space(p);
  return *p->at ? expected(p, "nothing more") : TY_OK;
}

static void note_plain_params(ty_schema *self) {
  for (int i = 0; i < self->params; i++) {
    const ty_param *param = &self->param[i];
    if (!param->has_default) self->required = i + 1;
    if (i >= self->positional || param->list) continue;
    bool number = param->type == TY_T_NUMBER || param->type == TY_T_SCALAR;
    self->takes_tensor |= (uint32_t)(param->type == TY_T_TENSOR) << i;
    self->takes_number |= (uint32_t)number << i;
    self->takes_integer |= (uint32_t)(number || is_whole(param)) << i;
  }
}

/* Moves what was parsed into one allocation. */
static ty_status pack(ty_schema **out, const parser *p) {
  size_t params = sizeof(ty_param) * (size_t)p->head.params, results = sizeof(ty_param) * (size_t)p->head.results;
  size_t text = strlen(p->text) + 1, bytes = sizeof(ty_schema) + params + results + text;
  ty_schema *self = *out = malloc(bytes);
  if (!self) return ty_fail(TY_ENOMEM, "out of memory");
  *self = p->head;
  self->refs = 1;
  self->param = memcpy(self + 1, p->param, params);
  self->result = memcpy(self->param + self->params, p->result, results);
  self->text = memcpy(self->result + self->results, p->text, text);
  note_plain_params(self);
  return TY_OK;
}

ty_status ty_schema_parse(ty_schema **out, ty_engine *engine, const char *text) {
  parser p;
  p.engine = engine;
  p.text = p.at = text;
  p.head = (ty_schema){.device_param = -1};
  *out = NULL;
  ty_status status = read_schema(&p);
  if (status == TY_OK) status = pack(out, &p);
  for (int i = 0; status != TY_OK && i < p.head.params; i++) ty_value_clear(&p.param[i].default_value, engine);
  return status;
}

void ty_schema_release(ty_schema *self, ty_engine *engine) {
  if (!self || --self->refs > 0) return;
  for (int i = 0; i < self->params; i++) ty_value_clear(&self->param[i].default_value, engine);
  free(self);
}

int ty_schema_find(const ty_schema *self, const char *name) {
  for (int i = 0; i < self->params; i++)
    if (self->param[i].name[0] == name[0] && strcmp(self->param[i].name, name) == 0) return i;
  const char *other = strcmp(name, "stop") == 0 ? "end" : strcmp(name, "input") == 0 ? "self" : NULL;
  for (int i = 0; other && i < self->params; i++)
    if (strcmp(self->param[i].name, other) == 0) return i;
  return -1;
}

const char *ty_param_text(const ty_param *param) {
  static const char *const texts[][2] = {
      [TY_T_TENSOR] = {"Tensor", "sequence of Tensors"},
      [TY_T_INDEX_TENSOR] = {"integer Tensor", "sequence of integer Tensors"},
      [TY_T_INT] = {"integer", "sequence of integers"},
      [TY_T_DIM] = {"integer", "sequence of integers"},
      [TY_T_INDEX] = {"integer", "sequence of integers"},
      [TY_T_FLOAT] = {"number", "sequence of numbers"},
      [TY_T_BOOL] = {"boolean", "sequence of booleans"},
      [TY_T_STRING] = {"string"},
      [TY_T_SCALAR] = {"number"},
      [TY_T_NUMBER] = {"number"},
      [TY_T_DTYPE] = {"dtype"},
      [TY_T_DEVICE] = {"device"},
      [TY_T_GENERATOR] = {"Generator"},
  };
  return param->repeat ? "integer or sequence of integers" : texts[param->type][param->list];
}
