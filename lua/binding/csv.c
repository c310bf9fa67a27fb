/* CSV files. Each function takes the open file and a plan, whose fields tycho/io/csv/init.lua describes. */
#include "files.h"

#include "io/csv.h"

enum { PLAN = 2 };

static int64_t integer_field(lua_State *L, const char *name) {
  lua_getfield(L, PLAN, name);
  int64_t value = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static char character_field(lua_State *L, const char *name) {
  luaL_argcheck(L, lua_getfield(L, PLAN, name) == LUA_TSTRING, PLAN, name);
  char character = *lua_tostring(L, -1);
  lua_pop(L, 1);
  return character;
}

/* Pushes the sequence of that name, then memory for its entries. */
static void *push_list(size_t *count, lua_State *L, const char *name, size_t entry_size) {
  luaL_argcheck(L, lua_getfield(L, PLAN, name) == LUA_TTABLE, PLAN, name);
  *count = lua_rawlen(L, -1);
  return lua_newuserdatauv(L, *count * entry_size, 0);
}

static const int64_t *push_positions(size_t *count, lua_State *L, const char *name, int64_t last) {
  int64_t *positions = push_list(count, L, name, sizeof *positions);
  for (size_t i = 0; i < *count; i++) {
    lua_rawgeti(L, -2, (lua_Integer)i + 1);
    positions[i] = lua_tointeger(L, -1);
    luaL_argcheck(L, positions[i] >= 1 && positions[i] <= last, PLAN, name);
    lua_pop(L, 1);
  }
  return positions;
}

static const ty_cell *push_texts(size_t *count, lua_State *L, const char *name) {
  ty_cell *texts = push_list(count, L, name, sizeof *texts);
  for (size_t i = 0; i < *count; i++) {
    luaL_argcheck(L, lua_rawgeti(L, -2, (lua_Integer)i + 1) == LUA_TSTRING, PLAN, name);
    texts[i] = (ty_cell){lua_tostring(L, -1), (uint32_t)lua_rawlen(L, -1)};
    lua_pop(L, 1);
  }
  return texts;
}

typedef struct {
  ty_records rows;
  ty_csv_layout layout;
  ty_csv_report report;
} pass;

static int release_pass(lua_State *L) {
  ty_records_clear(&((pass *)lua_touserdata(L, 1))->rows);
  return 0;
}

/* Leaves what the pass borrows on the stack. */
static pass *start_pass(ty_status *status, lua_State *L) {
  luaL_checktype(L, PLAN, LUA_TTABLE);
  pass *self = ty_lua_push_guard(L, sizeof *self, release_pass);
  ty_dialect dialect = {character_field(L, "separator"), integer_field(L, "first_line")};
  dialect.skipped = push_positions(&dialect.skipped_count, L, "skipped", INT64_MAX);
  int64_t width = integer_field(L, "width");
  self->layout.width = (size_t)width;
  self->layout.columns = push_positions(&self->layout.column_count, L, "columns", width);
  self->layout.missing = push_texts(&self->layout.missing_count, L, "missing");
  *status = ty_records_start(&self->rows, ty_lua_check_input(L), dialect);
  return self;
}

static void push_row(lua_State *L, const ty_records *rows, const ty_csv_layout *layout) {
  lua_createtable(L, (int)rows->count, 4);
  ty_lua_set_integer(L, "line", rows->line);
  ty_lua_set_integer(L, "next_line", rows->next_line);
  ty_lua_set_integer(L, "used", (int64_t)rows->used);
  for (size_t i = 0; i < rows->count; i++) {
    lua_pushlstring(L, rows->cells[i].text, rows->cells[i].length);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  luaL_Buffer kinds;
  luaL_buffinit(L, &kinds);
  for (size_t i = 0; i < rows->count; i++) luaL_addchar(&kinds, "_?nt"[ty_csv_kind(rows->cells[i], layout)]);
  luaL_pushresult(&kinds);
  lua_setfield(L, -2, "kinds");
}

/* csv_sample(input, plan) -> the first rows, and the cause if the text after them cannot be cut */
static int csv_sample(lua_State *L) {
  enum { MIN_ROWS = 8, MAX_ROWS = 200, ENOUGH_CELLS = 20000 };
  ty_status status;
  pass *self = start_pass(&status, L);
  lua_newtable(L);
  for (size_t count = 0, cells = 0; status == TY_OK && count < (cells < ENOUGH_CELLS ? MAX_ROWS : MIN_ROWS); count++) {
    status = ty_records_next(&self->rows);
    if (status != TY_OK || self->rows.count == 0) break;
    cells += self->rows.count;
    push_row(L, &self->rows, &self->layout);
    lua_rawseti(L, -2, (lua_Integer)count + 1);
  }
  if (status == TY_OK) return 1;
  if (status != TY_EVALUE) return ty_lua_push_outcome(L, status);
  lua_pushstring(L, ty_last_error());
  return 2;
}

static void push_report(lua_State *L, const ty_csv_report *report) {
  static const char *const names[TY_CSV_FINDINGS] = {
      "point", "comma",  "other_point", "other_comma", "either_point", "either_comma", "rounded",
      "last",  "ragged", "text",        "other_mark",  "empty",        "fraction",     "range"};
  lua_newtable(L);
  for (int i = 0; i < TY_CSV_FINDINGS; i++) {
    if (!report->first[i].line) continue;
    lua_createtable(L, 0, 3);
    ty_lua_set_integer(L, "line", report->first[i].line);
    ty_lua_set_integer(L, "column", report->first[i].column);
    lua_pushlstring(L, report->first[i].text, report->first[i].length);
    lua_setfield(L, -2, "text");
    lua_setfield(L, -2, names[i]);
  }
}

/* csv_survey(input, plan) -> the report, and the number of rows */
static int csv_survey(lua_State *L) {
  ty_status status;
  int64_t count = 0;
  pass *self = start_pass(&status, L);
  if (status == TY_OK) status = ty_csv_survey(&count, &self->report, &self->rows, &self->layout);
  if (status != TY_OK) return ty_lua_push_outcome(L, status);
  push_report(L, &self->report);
  lua_pushinteger(L, count);
  return 2;
}

/* csv_convert(input, plan, dtype, count) -> the report, and the tensor */
static int csv_convert(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_dtype *dtype = ty_lua_test(L, b, 3, TY_LUA_DTYPE);
  luaL_argexpected(L, dtype, 3, "dtype");
  int64_t count = luaL_checkinteger(L, 4);
  ty_status status;
  pass *self = start_pass(&status, L);
  if (status != TY_OK) return ty_lua_push_outcome(L, status);
  char mark = character_field(L, "decimal");
  ty_tensor *tensor = NULL;
  int64_t shape[] = {count, (int64_t)self->layout.column_count};
  TY_LUA_RETRY(L, b, status, ty_empty(&tensor, &b->engine, TY_CPU_DEVICE, *dtype, 2, shape));
  if (status == TY_OK) status = ty_csv_convert(tensor, &self->report, &self->rows, &self->layout, mark);
  if (status != TY_OK) {
    ty_release(tensor);
    return ty_lua_push_outcome(L, status);
  }
  ty_lua_give(L, b, &tensor->object);
  push_report(L, &self->report);
  lua_insert(L, -2);
  return 2;
}

/* from_windows_1252(text) -> the same in UTF-8, or nil */
static int from_windows_1252(lua_State *L) {
  size_t bytes, converted;
  const char *text = luaL_checklstring(L, 1, &bytes);
  luaL_Buffer buffer;
  if (!ty_from_windows_1252(luaL_buffinitsize(L, &buffer, 3 * bytes), &converted, text, bytes)) return 0;
  luaL_pushresultsize(&buffer, converted);
  return 1;
}

void ty_lua_open_csv(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"csv_sample", csv_sample},
                                       {"csv_survey", csv_survey},
                                       {"csv_convert", csv_convert},
                                       {"from_windows_1252", from_windows_1252},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
