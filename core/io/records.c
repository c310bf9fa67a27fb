#include "io/records.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 1 << 16, MAX_ROW_BYTES = 1 << 28, MAX_CELLS = 1 << 24 };

static bool is_open(iconv_t converter) { return (intptr_t)converter != -1; }

bool ty_from_windows_1252(char *out, size_t *out_bytes, const char *text, size_t bytes) {
  iconv_t converter = iconv_open("UTF-8", "WINDOWS-1252");
  if (!is_open(converter)) return false;
  char *from = (char *)text, *to = out;
  size_t room = 3 * bytes;
  bool converted = iconv(converter, &from, &bytes, &to, &room) != (size_t)-1;
  iconv_close(converter);
  *out_bytes = (size_t)(to - out);
  return converted;
}

/* The name of a wide encoding, or NULL, and the length of the byte-order mark. */
static const char *find_encoding(size_t *mark_bytes, const char *start, size_t bytes) {
  static const struct {
    const char *mark;
    size_t bytes;
    const char *encoding;
  } marks[] = {{"\xEF\xBB\xBF", 3, NULL},
               {"\xFF\xFE\0\0", 4, "UTF-32LE"},
               {"\0\0\xFE\xFF", 4, "UTF-32BE"},
               {"\xFF\xFE", 2, "UTF-16LE"},
               {"\xFE\xFF", 2, "UTF-16BE"}};
  for (int i = 0; i < TY_COUNT(marks); i++) {
    *mark_bytes = marks[i].bytes;
    if (bytes >= *mark_bytes && memcmp(start, marks[i].mark, *mark_bytes) == 0) return marks[i].encoding;
  }
  *mark_bytes = 0;
  size_t zeros[2] = {0}; /* without a mark, the digits of UTF-16 still have a zero on one side */
  for (size_t i = 0; i < bytes; i++) zeros[i % 2] += start[i] == 0;
  if (zeros[0] + zeros[1] <= bytes / 4) return NULL;
  return zeros[1] > 8 * zeros[0] ? "UTF-16LE" : zeros[0] > 8 * zeros[1] ? "UTF-16BE" : NULL;
}

void ty_records_clear(ty_records *self) {
  if (self->encoding) iconv_close(self->converter);
  free(self->cells);
  free(self->window);
  *self = (ty_records){0};
}

ty_status ty_records_start(ty_records *self, ty_infile *input, ty_dialect dialect) {
  ty_records_clear(self);
  self->input = input;
  self->dialect = dialect;
  self->next_line = 1;
  self->stops['\n'] = self->stops['\r'] = self->stops[(uint8_t)dialect.separator] = true;
  self->stops['\t'] |= dialect.separator == ' ';
  self->window = malloc(self->capacity = FIRST_CAPACITY);
  if (!self->window) return ty_out_of_memory();

  size_t bytes, mark_bytes;
  TY_TRY(ty_infile_rewind(input));
  TY_TRY(ty_infile_read_some(&bytes, input, self->raw, sizeof self->raw));
  const char *encoding = find_encoding(&mark_bytes, self->raw, bytes);
  memmove(encoding ? self->raw : self->window, self->raw + mark_bytes, bytes - mark_bytes);
  *(encoding ? &self->raw_bytes : &self->end) = bytes - mark_bytes;
  if (!encoding) return TY_OK;
  self->converter = iconv_open("UTF-8", encoding);
  if (!is_open(self->converter)) return ty_fail(TY_EIO, "it is in %s, which this system cannot convert", encoding);
  self->encoding = encoding;
  return TY_OK;
}

static ty_status fill_converted(ty_records *self) {
  for (;;) {
    size_t got, room = self->capacity - self->end;
    TY_TRY(ty_infile_read_some(&got, self->input, self->raw + self->raw_bytes, sizeof self->raw - self->raw_bytes));
    self->raw_bytes += got;
    self->ended = self->raw_bytes == 0;
    if (self->ended) return TY_OK;
    char *from = self->raw, *to = self->window + self->end;
    int failure = iconv(self->converter, &from, &self->raw_bytes, &to, &room) == (size_t)-1 ? errno : 0;
    memmove(self->raw, from, self->raw_bytes);
    self->end = self->capacity - room;
    if (failure == E2BIG) return TY_OK;
    if (failure == EILSEQ) return ty_fail(TY_EIO, "the file is damaged: it is not valid %s", self->encoding);
    if (failure && got == 0 && from == self->raw)
      return ty_fail(TY_EIO, "the file is truncated: it ends inside a character of %s", self->encoding);
  }
}

/* Reads on. The window doubles for a row that takes half of it, so a long row is cut only a few times over. */
static ty_status refill(ty_records *self) {
  self->end -= self->start;
  memmove(self->window, self->window + self->start, self->end);
  self->start = 0;
  if (self->end > self->capacity / 2) {
    if (self->capacity >= MAX_ROW_BYTES)
      return ty_fail(TY_EVALUE, "line %" PRId64 ": the row goes on for more than %d MB; is a quote not closed?",
                     self->next_line, MAX_ROW_BYTES >> 21);
    char *larger = realloc(self->window, 2 * self->capacity);
    if (!larger) return ty_out_of_memory();
    self->window = larger;
    self->capacity *= 2;
  }
  if (self->encoding) return fill_converted(self);
  size_t got, room = self->capacity - self->end;
  TY_TRY(ty_infile_read_some(&got, self->input, self->window + self->end, room));
  self->end += got;
  self->ended = got < room;
  return TY_OK;
}

static bool is_blank(char c) { return c == ' ' || c == '\t'; }
static bool is_break(char c) { return c == '\n' || c == '\r'; }

/* Takes off blanks, line breaks, DOS's end-of-file mark, and no-break spaces in UTF-8 or Windows-1252. */
static ty_cell trimmed(const char *first, const char *stop, bool quoted) {
  const uint8_t *from = (const uint8_t *)first, *to = (const uint8_t *)stop;
  while (from < to && (*from <= ' ' || *from >= 0xA0)) {
    if (*from == 0xC2 && to - from > 1 && from[1] == 0xA0) from++;
    if (*from != 0xA0 && *from != 0x1A && !is_blank((char)*from) && !is_break((char)*from)) break;
    from++;
  }
  while (from < to) {
    if (to[-1] == 0xA0 && (to[-2] == 0xC2 || to[-2] < 0x80))
      to -= to[-2] == 0xC2 ? 2 : 1;
    else if (to[-1] <= ' ' && (to[-1] == 0x1A || is_blank((char)to[-1]) || is_break((char)to[-1])))
      to--;
    else
      break;
  }
  return (ty_cell){(const char *)from, (uint32_t)(to - from), quoted};
}

static ty_status add_cell(ty_records *self, ty_cell cell) {
  if (self->count == self->cell_capacity) {
    if (self->count == MAX_CELLS)
      return ty_fail(TY_EVALUE, "line %" PRId64 ": expected at most %d cells", self->next_line, MAX_CELLS);
    size_t capacity = TY_MAX(2 * self->count, 64);
    ty_cell *larger = realloc(self->cells, capacity * sizeof *larger);
    if (!larger) return ty_out_of_memory();
    self->cells = larger;
    self->cell_capacity = capacity;
  }
  self->cells[self->count++] = cell;
  if (cell.length > 0) self->used = self->count;
  return TY_OK;
}

/* A place in the window, and the line breaks that were passed in quotes. */
typedef struct {
  const char *at, *end;
  int64_t breaks;
} cursor;

static void pass_blanks(cursor *c, char separator) {
  while (c->at < c->end && is_blank(*c->at) && (*c->at != separator || separator == ' ')) c->at++;
}

/* From an opening quote to the closing one, or to the end. */
static void pass_quoted(cursor *c) {
  for (c->at++; c->at < c->end; c->at++) {
    if (*c->at == '"' && (c->at + 1 == c->end || c->at[1] != '"')) return;
    c->breaks += *c->at == '\r' || (*c->at == '\n' && c->at[-1] != '\r');
    c->at += *c->at == '"';
  }
}

/* Text after a closing quote makes the quotes plain text, unless they have swallowed lines. */
static ty_status cut_cell(ty_records *self, cursor *c) {
  pass_blanks(c, self->dialect.separator);
  const char *first = c->at;
  if (c->at < c->end && *c->at == '"') {
    int64_t breaks = c->breaks;
    pass_quoted(c);
    if (c->at == c->end && !self->ended) return TY_OK;
    if (c->at == c->end) return ty_fail(TY_EVALUE, "line %" PRId64 ": a quote is not closed", self->next_line + breaks);
    ty_cell cell = trimmed(first + 1, c->at++, true);
    if (self->dialect.separator != ' ') pass_blanks(c, self->dialect.separator);
    if (c->at == c->end || self->stops[(uint8_t)*c->at]) return add_cell(self, cell);
    if (c->breaks > breaks)
      return ty_fail(TY_EVALUE, "line %" PRId64 ": a quote is not closed before another opens on line %" PRId64,
                     self->next_line + breaks, self->next_line + c->breaks);
  }
  const char *stop = c->at;
  while (stop < c->end && !self->stops[(uint8_t)*stop]) stop++;
  c->at = stop;
  return add_cell(self, trimmed(first, stop, false));
}

static bool is_skipped(ty_dialect *dialect, int64_t line) {
  for (; dialect->skipped_count > 0 && *dialect->skipped < line; dialect->skipped_count--) dialect->skipped++;
  return line < dialect->first_line || (dialect->skipped_count > 0 && *dialect->skipped == line);
}

/* Cuts the row at the start of the window. `*whole` is false if it may go on beyond the window. */
static ty_status cut_row(bool *whole, ty_records *self) {
  cursor c = {self->window + self->start, self->window + self->end};
  self->count = self->used = 0;
  if (is_skipped(&self->dialect, self->next_line)) {
    while (c.at < c.end && !is_break(*c.at)) c.at++;
  } else {
    TY_TRY(cut_cell(self, &c));
    while (c.at < c.end && !is_break(*c.at)) {
      c.at++;
      pass_blanks(&c, self->dialect.separator);
      if (self->dialect.separator == ' ' && (c.at == c.end || is_break(*c.at))) break; /* only padding was left */
      TY_TRY(cut_cell(self, &c));
    }
  }
  *whole = self->ended || c.end - c.at >= 2;
  if (!*whole) return TY_OK;
  if (c.at < c.end) c.at += c.end - c.at >= 2 && c.at[0] == '\r' && c.at[1] == '\n' ? 2 : 1;
  self->start = (size_t)(c.at - self->window);
  self->line = self->next_line;
  self->next_line += c.breaks + 1;
  return TY_OK;
}

ty_status ty_records_next(ty_records *self) {
  while (!self->ended || self->start < self->end) {
    bool whole;
    TY_TRY(cut_row(&whole, self));
    /* A lone "" is how a file of one column tells an empty cell from an empty line. */
    if (whole && (self->used > 0 || (self->count == 1 && self->cells[0].quoted))) return TY_OK;
    if (!whole) TY_TRY(refill(self));
  }
  self->count = self->used = 0;
  return TY_OK;
}
