/* A chain as a list of row kernels, which run one after another on a tile that stays in the first cache. */
#ifndef TY_CPU_VECTOR_ROUTINE_H
#define TY_CPU_VECTOR_ROUTINE_H

#include "cpu/vector/rows.h"
#include "ops/fused.h"

enum {
  TY_ROUTINE_ROWS = 1 + TY_MAX_FORMULA_OPERANDS,
  TY_ROUTINE_SLOTS = TY_MAX_OPERANDS + TY_MAX_TERMS + TY_ROUTINE_ROWS,
  TY_ROUTINE_BYTES = 32 << 10, /* for the tiles of the numbers, and again for those of each thread */
};

/* A slot is a tile: of an array, of a number, or of values on their way. The arrays' come first. */
typedef struct {
  ty_row_kernel *kernel;
  ty_typed_formula typed;
  uint8_t slots[TY_ROUTINE_ROWS];
} ty_instruction;

typedef struct {
  const ty_chain *chain;
  int length, slots;
  int64_t tile, tile_bytes;
  unsigned streams;                   /* the arrays that are worth fetching ahead */
  const char *held[TY_ROUTINE_SLOTS]; /* a number's tile; else NULL */
  ty_instruction code[TY_MAX_TERMS * (TY_ROUTINE_ROWS + 1)];
  _Alignas(64) char numbers[TY_ROUTINE_BYTES];
} ty_routine;

/* `out` borrows the chain. */
void TY_ISA(ty_routine_make)(ty_routine *out, const ty_chain *chain);
/* The job that runs it over arrays like the chain's. */
ty_tiled TY_ISA(ty_routine_job)(const ty_routine *self, const ty_array *arrays);

#endif
