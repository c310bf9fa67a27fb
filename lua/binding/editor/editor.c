/* The module tycho.editor: the REPL's line editor, on libedit. It is private to Tycho's own Lua files. */
#include "keyboard.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <locale.h>
#include <lua.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define EDITOR "tycho.Editor"

typedef struct {
  ty_keyboard keyboard;
  History *history;
  lua_State *L; /* during a read, with its arguments on the stack */
} editor;

enum { SELF = 1, PROMPT, COMPLETE }; /* the arguments of a read */

static editor *editor_of(EditLine *line) {
  editor *self = NULL;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static const char *prompt(EditLine *line) { return lua_tostring(editor_of(line)->L, PROMPT); }

static int read_character(EditLine *line, wchar_t *out) { return ty_keyboard_read(&editor_of(line)->keyboard, out); }

static int call_completer(lua_State *L) {
  const LineInfo *info = lua_touserdata(L, 2);
  lua_settop(L, 1);
  lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
  lua_call(L, 1, 2);
  return 2;
}

/* Where pastes come without brackets, a tab that has more text right behind it was pasted. */
static bool is_pasted_tab(editor *self) {
  int next = ty_keyboard_peek(&self->keyboard);
  return next >= ' ' && !strchr("({.:", next);
}

static unsigned char complete(EditLine *line, wint_t key) {
  editor *self = editor_of(line);
  lua_State *L = self->L;
  if (is_pasted_tab(self)) return el_winsertstr(line, (wchar_t[]){(wchar_t)key, 0}) == 0 ? CC_REFRESH : CC_ERROR;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, COMPLETE);
  lua_pushlightuserdata(L, (void *)el_line(line));
  bool ran = lua_pcall(L, 2, 2, 0) == LUA_OK;
  bool inserted = ran && lua_type(L, -2) == LUA_TSTRING && el_insertstr(line, lua_tostring(L, -2)) == 0;
  bool listed = ran && lua_type(L, -1) == LUA_TSTRING;
  if (listed) {
    (void)fprintf(self->keyboard.screen, "\n%s%s\n", self->keyboard.escapes ? "\033[J" : "", lua_tostring(L, -1));
    el_set(line, EL_REFRESH);
  }
  lua_settop(L, COMPLETE);
  return inserted || listed ? CC_REFRESH : CC_REFRESH_BEEP;
}

/* Inserts all up to the bracket that ends a paste, so that its tabs and ends of lines are only text. */
static unsigned char paste(EditLine *line, wint_t key) {
  static const wchar_t bracket[] = L"\033[201~";
  (void)key;
  wchar_t character = 0;
  for (size_t matched = 0; bracket[matched];) {
    bool after_return = character == L'\r';
    if (el_wgetc(line, &character) != 1) return CC_EOF;
    matched = character == bracket[matched] ? matched + 1 : character == bracket[0];
    if (!matched && !(after_return && character == L'\n'))
      el_winsertstr(line, (wchar_t[]){character == L'\r' ? L'\n' : character, 0});
  }
  return CC_REFRESH;
}

/* The arrows move between the lines of an entry, and from its first or last line through the history. A function cannot
   call one of libedit's, so it types a sequence that is bound to it. */

static unsigned char up(EditLine *line, wint_t key) {
  (void)key;
  const LineInfoW *info = el_wline(line);
  el_wpush(line, wmemchr(info->buffer, L'\n', (size_t)(info->cursor - info->buffer)) ? L"\033[900~" : L"\033[901~");
  return CC_NORM;
}

static unsigned char down(EditLine *line, wint_t key) {
  (void)key;
  const LineInfoW *info = el_wline(line);
  el_wpush(line, wmemchr(info->cursor, L'\n', (size_t)(info->lastchar - info->cursor)) ? L"\033[902~" : L"\033[903~");
  return CC_NORM;
}

static unsigned char break_line(EditLine *line, wint_t key) {
  (void)key;
  return el_winsertstr(line, L"\n") == 0 ? CC_REFRESH : CC_ERROR;
}

static void bind_keys(EditLine *line) {
  static const char *const keys[][2] = {
      {"^I", "tycho-complete"},          {"\\e[200~", "tycho-paste"},   {"\\e^M", "tycho-break-line"},
      {"\\e^J", "tycho-break-line"},     {"\\e[A", "tycho-up"},         {"\\eOA", "tycho-up"},
      {"\\e[B", "tycho-down"},           {"\\eOB", "tycho-down"},       {"\\e[900~", "ed-prev-line"},
      {"\\e[901~", "ed-prev-history"},   {"\\e[902~", "ed-next-line"},  {"\\e[903~", "ed-next-history"},
      {"^R", "em-inc-search-prev"},      {"^W", "ed-delete-prev-word"}, {"^U", "vi-kill-line-prev"},
      {"\\e[3~", "ed-delete-next-char"}, {"\\e[1~", "ed-move-to-beg"},  {"\\e[4~", "ed-move-to-end"},
      {"\\e[1;5D", "ed-prev-word"},      {"\\e[1;5C", "em-next-word"},
  };
  el_set(line, EL_EDITOR, "emacs");
  el_wset(line, EL_ADDFN, L"tycho-complete", L"Complete the name before the cursor", complete);
  el_wset(line, EL_ADDFN, L"tycho-paste", L"Insert a bracketed paste", paste);
  el_wset(line, EL_ADDFN, L"tycho-up", L"Go to the line or the entry before", up);
  el_wset(line, EL_ADDFN, L"tycho-down", L"Go to the line or the entry after", down);
  el_wset(line, EL_ADDFN, L"tycho-break-line", L"Start a new line within the entry", break_line);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
  el_source(line, NULL);
}

/* libedit drops what the locale cannot encode, and a terminal with no locale set is all but always in UTF-8. */
static void choose_locale(void) {
  const char *name = setlocale(LC_CTYPE, "");
  if (!name || strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0) (void)setlocale(LC_CTYPE, "C.UTF-8");
}

/* open(screen, escapes, history_size): an editor that reads standard input and draws on the file `screen`. */
static int open_editor(lua_State *L) {
  FILE *screen = ((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f;
  int history_size = (int)luaL_checkinteger(L, 3);
  editor *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (editor){.keyboard = {.screen = screen, .escapes = lua_toboolean(L, 2), .peeked = -1}};
  luaL_setmetatable(L, EDITOR);
  choose_locale();
  EditLine *line = self->keyboard.line = el_init("tycho", stdin, screen, stderr);
  self->history = history_init();
  if (!line || !self->history) return luaL_error(L, "cannot start the line editor");
  history(self->history, &(HistEvent){0}, H_SETSIZE, history_size);
  el_set(line, EL_CLIENTDATA, self);
  el_set(line, EL_HIST, history, self->history);
  el_set(line, EL_PROMPT_ESC, prompt, '\1');
  el_wset(line, EL_GETCFN, read_character);
  bind_keys(line);
  return 1;
}

static int close_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  if (self->keyboard.line) el_end(self->keyboard.line);
  if (self->history) history_end(self->history);
  *self = (editor){0};
  return 0;
}

static editor *check_open(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  luaL_argcheck(L, self->history, SELF, "the editor is closed");
  return self;
}

/* editor:read(prompt, complete): the text that was entered; false after Ctrl-C; nil at the end of the input. In the
   prompt, \1 goes around what takes no room. `complete` gets the text before the cursor, and may return a text to
   insert and one to show. */
static int read_entry(lua_State *L) {
  editor *self = check_open(L);
  luaL_checkstring(L, PROMPT);
  lua_settop(L, COMPLETE);
  self->L = L;
  int count = 0;
  ty_keyboard_take(&self->keyboard);
  const char *text = el_gets(self->keyboard.line, &count);
  ty_keyboard_release(&self->keyboard);
  size_t length = text ? strlen(text) : 0;
  if (self->keyboard.interrupted)
    lua_pushboolean(L, false);
  else if (length > 0 && text[length - 1] == '\n')
    lua_pushlstring(L, text, length - 1);
  else
    lua_pushnil(L);
  return 1;
}

/* editor:remember(entry): adds to what the arrows and Ctrl-R go through. */
static int remember(lua_State *L) {
  history(check_open(L)->history, &(HistEvent){0}, H_ENTER, luaL_checkstring(L, 2));
  return 0;
}

/* create_private(path): makes a file that only its owner can read, unless there is one. */
static int create_private(lua_State *L) {
  int descriptor = open(luaL_checkstring(L, 1), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (descriptor >= 0) close(descriptor);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_tycho_editor(lua_State *L) {
  luaL_newmetatable(L, EDITOR);
  luaL_setfuncs(
      L,
      (const luaL_Reg[]){
          {"read", read_entry}, {"remember", remember}, {"__close", close_editor}, {"__gc", close_editor}, {0}},
      0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_newtable(L);
  luaL_setfuncs(L, (const luaL_Reg[]){{"open", open_editor}, {"create_private", create_private}, {0}}, 0);
  return 1;
}
