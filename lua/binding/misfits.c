#include "misfits.h"

#include "tensor/geometry.h"

#include <stdio.h>
#include <string.h>

static bool is_about_a_type(const ty_misfit *found) {
  return found->kind == TY_MISFIT_TYPE || found->kind == TY_MISFIT_MISSING;
}

void ty_weigh_misfit(ty_verdict *best, const ty_misfit *found) {
  const ty_misfit *old = &best->misfit;
  bool tie = old->schema && old->progress == found->progress;
  if (!old->schema || found->progress > old->progress || (tie && found->kind > old->kind)) {
    best->misfit = *found;
    best->expected[0] = '\0';
    (void)snprintf(best->failure, sizeof best->failure, "%s", ty_last_error());
  } else if (!tie || found->kind != old->kind || found->position != old->position || !is_about_a_type(found)) {
    return;
  }
  if (!is_about_a_type(found) && found->kind != TY_MISFIT_ENTRY) return;
  const char *text = ty_param_text(&found->schema->param[found->position]);
  size_t used = strlen(best->expected);
  if (!strstr(best->expected, text))
    (void)snprintf(best->expected + used, sizeof best->expected - used, "%s%s", used ? " or " : "", text);
}

void ty_describe_value(const ty_misfit *found, const char *expected, const char *failure) {
  if (found->kind == TY_MISFIT_ZERO)
    ty_set_position_error(found->got, 0, 0);
  else if (found->kind == TY_MISFIT_FAILURE)
    ty_set_error("%s", failure);
  else if (found->kind == TY_MISFIT_TWICE)
    ty_set_error("it is given twice");
  else if (found->kind == TY_MISFIT_ENTRY)
    ty_set_error("expected %s, got %s as entry %d", expected, found->got, found->entry);
  else
    ty_set_error("expected %s, got %s", expected, found->got);
}

static const char *hint_for(const ty_verdict *best) {
  const ty_misfit *found = &best->misfit;
  const ty_param *param = &found->schema->param[found->position];
  if (!is_about_a_type(found)) return "";
  bool missing = found->kind == TY_MISFIT_MISSING, number = strcmp(found->got, "number") == 0;
  bool string = strcmp(found->got, "string") == 0;
  if (strcmp(found->got, "boolean") == 0 && (strstr(best->expected, "Tensor") || param->type == TY_T_INDEX))
    return " (== and ~= compare identity and give one boolean: for a mask write x:eq(y) or x:ne(y))";
  if (strcmp(found->schema->param[0].name, "self") == 0 &&
      (found->position == 0 ? missing || number || string : missing && best->dotted))
    return " (if this is a method, call it with ':', not '.')";
  if (string && param->type == TY_T_DTYPE) return " (a dtype is a value such as tycho.float32)";
  if (param->list && !missing && (number || strcmp(found->got, "Tensor") == 0))
    return param->type == TY_T_TENSOR ? " (a sequence is written in braces, as in { x, y })"
                                      : " (a sequence is written in braces, as in { 2, 3 })";
  return strcmp(found->got, "table") == 0 && param->type == TY_T_TENSOR && !param->list
             ? " (tycho.tensor makes a tensor of a table)"
             : "";
}

/* The parameter that NumPy calls `name`, if there is one. */
static const char *translate_keyword(const ty_schema *schema, const char *name) {
  static const char *const names[][2] = {
      {"axis", "dim"}, {"axis", "dims"}, {"axes", "dims"}, {"keepdims", "keepdim"}, {"shape", "size"}};
  for (int i = 0; i < TY_COUNT(names); i++)
    if (strcmp(name, names[i][0]) == 0 && ty_schema_find(schema, names[i][1]) >= 0) return names[i][1];
  return NULL;
}

static void describe_keywords(const ty_misfit *found) {
  char names[512] = "";
  for (int i = 0; i < found->schema->params; i++) {
    size_t used = strlen(names);
    (void)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", found->schema->param[i].name);
  }
  ty_set_error("unknown keyword '%s': expected %s%s", found->got, *names ? "one of " : "none", names);
  const char *meant = translate_keyword(found->schema, found->got);
  if (meant) ty_set_error("%s; did you mean '%s'?", ty_last_error(), meant);
}

void ty_describe_verdict(const ty_verdict *best) {
  const ty_misfit *found = &best->misfit;
  const ty_schema *schema = found->schema;
  if (found->kind == TY_MISFIT_UNKNOWN_KEY) {
    describe_keywords(found);
  } else if (found->kind == TY_MISFIT_TOO_MANY) {
    ty_set_error("expected at most %d positional arguments, got %d", schema->positional, found->position);
    if (schema->positional < schema->params)
      ty_set_error("%s (the rest go by name in a last table, as in { %s = ... })", ty_last_error(),
                   schema->param[schema->positional].name);
  } else {
    ty_describe_value(found, best->expected, best->failure);
    if (found->position >= 0)
      ty_set_error("argument %d '%s': %s%s", found->position + 1, schema->param[found->position].name, ty_last_error(),
                   hint_for(best));
  }
}
