#include "io/csv.h"

#include "io/numeral.h"

#include <math.h>

static bool is_missing(ty_cell cell, const ty_csv_layout *layout) {
  for (size_t i = 0; i < layout->missing_count; i++)
    if (cell.length == layout->missing[i].length && memcmp(cell.text, layout->missing[i].text, cell.length) == 0)
      return true;
  return false;
}

static bool is_number(ty_cell cell, char mark) {
  ty_numeral numeral;
  return ty_numeral_parse(&numeral, cell.text, cell.length, mark);
}

ty_cell_kind ty_csv_kind(ty_cell cell, const ty_csv_layout *layout) {
  if (cell.length == 0) return TY_CELL_EMPTY;
  if (is_number(cell, '.') || is_number(cell, ',')) return TY_CELL_NUMBER;
  return is_missing(cell, layout) ? TY_CELL_MISSING : TY_CELL_TEXT;
}

static void note(ty_csv_report *report, ty_csv_finding finding, const ty_records *rows, size_t column) {
  if (report->first[finding].line) return;
  ty_cell cell = rows->cells[column - 1];
  report->first[finding].line = rows->line;
  report->first[finding].column = (int64_t)column;
  report->first[finding].length = TY_MIN(cell.length, sizeof report->first->text);
  memcpy(report->first[finding].text, cell.text, report->first[finding].length);
  report->stopped = finding >= TY_CSV_RAGGED;
}

/* Moves to the next row, and says whether the pass goes on. */
static bool advance(ty_status *status, ty_csv_report *report, ty_records *rows, const ty_csv_layout *layout) {
  do {
    if (report->stopped || (*status = ty_records_next(rows)) != TY_OK || rows->count == 0) return false;
  } while (rows->used == 0 && layout->width > 1);
  if (rows->count < layout->width) note(report, TY_CSV_RAGGED, rows, rows->count);
  if (rows->used > layout->width) note(report, TY_CSV_RAGGED, rows, rows->used);
  return !report->stopped;
}

static void note_mark(ty_csv_report *report, const ty_records *rows, size_t column, bool is_read) {
  ty_cell cell = rows->cells[column - 1];
  bool has_point = false, has_comma = false;
  for (uint32_t i = 0; i < cell.length; i++) {
    has_point |= cell.text[i] == '.';
    has_comma |= cell.text[i] == ',';
  }
  if (!has_point && !has_comma) return;
  bool point = is_number(cell, '.'), comma = is_number(cell, ',');
  if (point && comma && is_read) note(report, has_point ? TY_CSV_EITHER_POINT : TY_CSV_EITHER_COMMA, rows, column);
  if (point && !comma) note(report, is_read ? TY_CSV_POINT : TY_CSV_OTHER_POINT, rows, column);
  if (comma && !point) note(report, is_read ? TY_CSV_COMMA : TY_CSV_OTHER_COMMA, rows, column);
}

ty_status ty_csv_survey(int64_t *count, ty_csv_report *report, ty_records *rows, const ty_csv_layout *layout) {
  enum { ROWS_OF_OTHER_COLUMNS = 1000 };
  ty_status status = TY_OK;
  for (*count = 0; advance(&status, report, rows, layout); ++*count) {
    report->first[TY_CSV_LAST].line = 0;
    note(report, TY_CSV_LAST, rows, 1);
    if (report->first[TY_CSV_POINT].line || report->first[TY_CSV_COMMA].line) continue;
    for (size_t i = 0; i < layout->column_count; i++) note_mark(report, rows, (size_t)layout->columns[i], true);
    for (size_t i = 1; i <= layout->width && *count < ROWS_OF_OTHER_COLUMNS; i++) note_mark(report, rows, i, false);
  }
  return status;
}

/* Each gives TY_CSV_FINDINGS if there is nothing to say. */

static ty_csv_finding store_real(void *out, ty_dtype dtype, ty_numeral *numeral) {
  enum { HELD_BY_EVERY_DTYPE = 256 };
  double real = ty_numeral_real(numeral);
  ty_element_store(out, dtype, (ty_value){.tag = TY_V_FLOAT, .real = real});
  if (numeral->kind != TY_NUMERAL_FINITE || fabs(real) <= HELD_BY_EVERY_DTYPE) return TY_CSV_FINDINGS;
  double stored = ty_element_load(out, dtype).real;
  if (isinf(stored)) return TY_CSV_RANGE;
  int64_t integer;
  bool rounded =
      numeral->whole && (ty_numeral_integer(&integer, numeral) != TY_INTEGER_EXACT || ty_truncate(stored) != integer);
  return rounded ? TY_CSV_ROUNDED : TY_CSV_FINDINGS;
}

static ty_csv_finding store_integer(void *out, ty_dtype dtype, const ty_numeral *numeral) {
  if (numeral->kind != TY_NUMERAL_FINITE) return numeral->kind == TY_NUMERAL_NAN ? TY_CSV_EMPTY : TY_CSV_RANGE;
  int64_t integer;
  ty_integer_fit fit = ty_numeral_integer(&integer, numeral);
  if (fit != TY_INTEGER_EXACT) return fit == TY_INTEGER_FRACTION ? TY_CSV_FRACTION : TY_CSV_RANGE;
  ty_element_store(out, dtype, (ty_value){.tag = TY_V_INT, .integer = integer});
  ty_value stored = ty_element_load(out, dtype);
  return stored.integer == integer ? TY_CSV_FINDINGS : TY_CSV_RANGE;
}

static ty_csv_finding store(void *out, ty_dtype dtype, ty_cell cell, const ty_csv_layout *layout, char mark) {
  ty_numeral numeral;
  if (!ty_numeral_parse(&numeral, cell.text, cell.length, mark)) {
    ty_cell_kind kind = ty_csv_kind(cell, layout);
    if (kind == TY_CELL_NUMBER || kind == TY_CELL_TEXT) return kind == TY_CELL_TEXT ? TY_CSV_TEXT : TY_CSV_OTHER_MARK;
    numeral.kind = TY_NUMERAL_NAN;
    numeral.negative = false;
  }
  return ty_is_floating(dtype) ? store_real(out, dtype, &numeral) : store_integer(out, dtype, &numeral);
}

ty_status ty_csv_convert(ty_tensor *out, ty_csv_report *report, ty_records *rows, const ty_csv_layout *layout,
                         char mark) {
  ty_array array;
  TY_TRY(ty_write(&array, out));
  char *next = array.data;
  int64_t count = 0;
  ty_status status = TY_OK;
  while (advance(&status, report, rows, layout) && count++ < out->shape[0])
    for (size_t i = 0; i < layout->column_count && !report->stopped; i++, next += ty_dtype_size(out->dtype)) {
      size_t column = (size_t)layout->columns[i];
      ty_csv_finding finding = store(next, out->dtype, rows->cells[column - 1], layout, mark);
      if (finding != TY_CSV_FINDINGS) note(report, finding, rows, column);
    }
  if (status != TY_OK || report->stopped || count == out->shape[0]) return status;
  return ty_fail(TY_EIO, "the file changed while it was being read");
}
