/* A pairing as the CPU's gathers and scatters walk it: by sheets of rows, whose steps are known before a loop starts.
 */
#ifndef TY_CPU_VECTOR_SHEET_H
#define TY_CPU_VECTOR_SHEET_H

#include "cpu/specialised.h"
#include "ops/index.h"
#include "tensor/iterator.h"

#include <stdatomic.h>
#include <string.h>

enum {
  GRAIN = 1 << 15, /* elements that are worth a thread */
  LINE = 64,       /* bytes of a cache line */
  LONG_ROW = 8,    /* elements that are worth a loop of their own kind */
};

enum { VALUES, INDEXED, OFFSETS, ARRAYS };

/* `count` rows of a pairing, of `n` elements each. The steps, the pitches between rows and the scale count bytes. */
typedef struct {
  int64_t n, count;
  char *at[ARRAYS];
  int64_t step[ARRAYS], pitch[ARRAYS];
  int64_t first, scale;
  uint64_t limit; /* of an offset, less `first` */
} sheet;

SPECIALISED void next_row(sheet *rows) {
  if (--rows->count == 0) return;
  for (int k = 0; k < ARRAYS; k++) rows->at[k] += rows->pitch[k];
}

SPECIALISED char *value_at(const sheet *rows, int64_t i) { return rows->at[VALUES] + i * rows->step[VALUES]; }

SPECIALISED uint64_t offset_at(const sheet *rows, int64_t i) {
  return *(const uint64_t *)(rows->at[OFFSETS] + i * rows->step[OFFSETS]) - (uint64_t)rows->first;
}

SPECIALISED char *partner(const sheet *rows, int64_t i, uint64_t offset) {
  return rows->at[INDEXED] + i * rows->step[INDEXED] + (int64_t)offset * rows->scale;
}

/* Whether a row has one offset, which has been checked, and adjacent elements on both sides. */
SPECIALISED bool is_of_slices(const int64_t *step, int64_t size) {
  return step[OFFSETS] == 0 && step[VALUES] == size && step[INDEXED] == size;
}

/* For those: the offset of a row, and where its slice of the indexed array starts. */
SPECIALISED int64_t slice_offset(const sheet *rows, int64_t row) {
  return *(const int64_t *)(rows->at[OFFSETS] + row * rows->pitch[OFFSETS]) - rows->first;
}

SPECIALISED char *slice_at(const sheet *rows, int64_t row) {
  return rows->at[INDEXED] + row * rows->pitch[INDEXED] + slice_offset(rows, row) * rows->scale;
}

/* Whether a row has adjacent offsets, which choose among adjacent elements. */
SPECIALISED bool is_of_elements(const sheet *rows, int64_t size) {
  return rows->step[OFFSETS] == sizeof(int64_t) && rows->step[INDEXED] == 0 && rows->scale == size &&
         rows->n >= LONG_ROW;
}

/* The same rows, with what that test found as constants for the compiler. */
SPECIALISED sheet of_elements(sheet rows, int64_t size) {
  rows.step[OFFSETS] = sizeof(int64_t);
  rows.step[INDEXED] = 0;
  rows.scale = size;
  return rows;
}

/* A loop over short rows costs more to start than to run, so they go by columns, so many rows at a time. */
enum { TURNED_ROWS = 128 };

SPECIALISED bool has_short_rows(const sheet *rows) { return rows->n < LONG_ROW && rows->count >= LONG_ROW; }

/* Those from row `first` on, with their columns as rows. */
SPECIALISED sheet turned(const sheet *rows, int64_t first) {
  sheet columns = *rows;
  columns.n = TY_MIN(TURNED_ROWS, rows->count - first);
  columns.count = rows->n;
  for (int k = 0; k < ARRAYS; k++) {
    columns.at[k] += first * rows->pitch[k];
    columns.step[k] = rows->pitch[k];
    columns.pitch[k] = rows->step[k];
  }
  return columns;
}

SPECIALISED void fetch(const char *start, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += LINE) __builtin_prefetch(start + at);
}

/* Asks for the line that the next row chooses from, if that row will reach most of it: no processor foresees that. */
SPECIALISED void fetch_next_line(const sheet *rows, int64_t size) {
  enum { MOST = 16 << 10 };
  if (rows->step[INDEXED] != 0 || rows->scale != size || rows->count == 1 || rows->pitch[INDEXED] == 0) return;
  if (rows->limit <= (uint64_t)TY_MIN(MOST, rows->n * LINE / 2) / size)
    fetch(rows->at[INDEXED] + rows->pitch[INDEXED], (int64_t)rows->limit * size);
}

/* Copies single elements. Like every loop over those, it stops and returns false at an offset beyond the limit. */
SPECIALISED bool move_each(sheet rows, int64_t size, bool scattering) {
  for (; rows.count > 0; next_row(&rows)) {
    fetch_next_line(&rows, size);
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows.n; i++) {
      uint64_t offset = offset_at(&rows, i);
      if (TY_UNLIKELY(offset >= rows.limit)) return false;
      char *value = value_at(&rows, i), *other = partner(&rows, i, offset);
      memcpy(scattering ? other : value, scattering ? value : other, size);
    }
  }
  return true;
}

SPECIALISED bool move_sized(const sheet *rows, int64_t size, bool scattering) {
  return is_of_elements(rows, size) ? move_each(of_elements(*rows, size), size, scattering)
                                    : move_each(*rows, size, scattering);
}

SPECIALISED bool move_elements(const sheet *rows, int size, bool scattering) {
  switch (size) {
  case 1: return move_sized(rows, 1, scattering);
  case 2: return move_sized(rows, 2, scattering);
  case 4: return move_sized(rows, 4, scattering);
  default: return move_sized(rows, 8, scattering);
  }
}

typedef struct {
  ty_iterator it;
  int size; /* of an element */
  int64_t first, scale;
  uint64_t limit;
  atomic_bool failed;
} transfer;

static inline void start_transfer(transfer *job, const ty_pairing *pairing) {
  ty_iterator_init(&job->it, (ty_array[]){pairing->values, pairing->indexed, pairing->offsets}, 3, TY_ROW_MAJOR);
  job->size = ty_dtype_size(pairing->values.dtype);
  job->first = pairing->first;
  job->limit = pairing->choices > 0 ? (uint64_t)pairing->choices : UINT64_MAX;
  job->scale = pairing->scale * job->size;
  atomic_init(&job->failed, false);
}

/* The walk's row, with the whole ones that follow it along the next dim. The walk moves to the last of them. */
SPECIALISED sheet take_sheet(ty_rows *row, const ty_iterator *it, const transfer *job) {
  int64_t more = row->n == it->size[0] ? it->size[1] - 1 - row->index[1] : 0;
  if (more * row->n > row->left) more = row->left / row->n;
  sheet rows = {.n = row->n, .count = 1 + more, .first = job->first, .scale = job->scale, .limit = job->limit};
  for (int k = 0; k < ARRAYS; k++) {
    rows.at[k] = row->data[k];
    rows.step[k] = it->step[0][k];
    rows.pitch[k] = it->step[1][k];
    row->data[k] += more * rows.pitch[k];
  }
  row->index[1] += more;
  row->left -= more * row->n;
  return rows;
}

#endif
