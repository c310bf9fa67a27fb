/* Cuts delimited text into rows of cells, holding only a small window of the file. Lines count from 1. */
#ifndef TY_IO_RECORDS_H
#define TY_IO_RECORDS_H

#include "io/input.h"

#include <iconv.h>

/* Without its quotes and its padding. A quote inside quotes is still doubled. */
typedef struct {
  const char *text;
  uint32_t length;
  bool quoted;
} ty_cell;

typedef struct {
  char separator; /* a space stands for any run of spaces and tabs */
  int64_t first_line;
  const int64_t *skipped; /* further lines to pass over, in order */
  size_t skipped_count;
} ty_dialect;

/* Starts zeroed. */
typedef struct {
  /* The current row. `count` is 0 after the last one. */
  ty_cell *cells;
  size_t count;
  size_t used; /* up to the last cell that is not empty */
  int64_t line, next_line;

  ty_infile *input;
  ty_dialect dialect;
  bool stops[256]; /* the bytes that end a cell */
  size_t cell_capacity;
  char *window;
  size_t capacity, start, end;
  bool ended;           /* the window reaches the end of the file */
  const char *encoding; /* while `converter` is open */
  iconv_t converter;
  size_t raw_bytes;
  char raw[1 << 12];
} ty_records;

/* Starts at the top of the file, which may be gzip-compressed. UTF-16 and UTF-32 are read as UTF-8, and any other
   bytes as they are. Borrows what the dialect points to. */
ty_status ty_records_start(ty_records *self, ty_infile *input, ty_dialect dialect);
/* Moves to the next row that holds anything. TY_EVALUE says that the text cannot be cut under this dialect. */
ty_status ty_records_next(ty_records *self);
/* Leaves it zeroed. */
void ty_records_clear(ty_records *self);

/* Converts Windows-1252 to UTF-8, for which three times the bytes are enough. False if it is not that encoding. */
bool ty_from_windows_1252(char *out, size_t *out_bytes, const char *text, size_t bytes);

#endif
