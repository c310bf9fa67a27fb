/* The two passes over the data of a CSV file: one counts, the other converts. The caller has found its layout, and
   words what they find. */
#ifndef TY_IO_CSV_H
#define TY_IO_CSV_H

#include "io/records.h"

typedef struct {
  size_t width;           /* each row has at least so many cells, and any others are empty */
  const int64_t *columns; /* the positions to read, from 1 to `width` */
  size_t column_count;
  const ty_cell *missing; /* texts that stand for an empty cell */
  size_t missing_count;
} ty_csv_layout;

typedef enum {
  TY_CSV_POINT,       /* a number that can only have a decimal point: 1.5 or 1,234,567 */
  TY_CSV_COMMA,       /* or only a decimal comma */
  TY_CSV_OTHER_POINT, /* the same in a column that is not read */
  TY_CSV_OTHER_COMMA,
  TY_CSV_EITHER_POINT, /* 1.234, which has two readings */
  TY_CSV_EITHER_COMMA, /* 1,234 */
  TY_CSV_ROUNDED,      /* a whole number that the float dtype does not hold exactly */
  TY_CSV_LAST,         /* the first cell of the last row */
  /* These end a pass. */
  TY_CSV_RAGGED, /* `column` is the row's number of cells */
  TY_CSV_TEXT,
  TY_CSV_OTHER_MARK,
  TY_CSV_EMPTY,
  TY_CSV_FRACTION,
  TY_CSV_RANGE,
  TY_CSV_FINDINGS,
} ty_csv_finding;

/* The first cell of each kind. Starts zeroed. */
typedef struct {
  struct {
    int64_t line, column;
    size_t length;
    char text[64]; /* its start */
  } first[TY_CSV_FINDINGS];
  bool stopped;
} ty_csv_report;

typedef enum { TY_CELL_EMPTY, TY_CELL_MISSING, TY_CELL_NUMBER, TY_CELL_TEXT } ty_cell_kind;
/* A number may have either decimal mark. */
ty_cell_kind ty_csv_kind(ty_cell cell, const ty_csv_layout *layout);

/* Counts the rows, checks their widths, and looks for decimal marks until a column that is read has shown one. */
ty_status ty_csv_survey(int64_t *count, ty_csv_report *report, ty_records *rows, const ty_csv_layout *layout);
/* Fills a contiguous CPU tensor that has a row for each row and a column for each of the layout's. */
ty_status ty_csv_convert(ty_tensor *out, ty_csv_report *report, ty_records *rows, const ty_csv_layout *layout,
                         char mark);

#endif
