#include "cpu/vector/routine.h"

#include "cpu/vector/convert.h"
#include "cpu/vector/move.h"

enum {
  LINE = 64,
  TILE_BYTES = 2048,   /* those of a usual chain fit the first cache together */
  AHEAD = 2048,        /* bytes between a tile and what is fetched while it is computed */
  FEWEST_TO_FETCH = 3, /* instructions; with fewer, the processor's own foresight does better */
};

typedef struct {
  ty_routine *routine;
  uint8_t slot_of[TY_MAX_TERMS];
  int last_use[TY_MAX_TERMS];
  uint8_t idle[TY_ROUTINE_SLOTS]; /* slots whose values nothing needs any more */
  int idle_count;
} assembler;

static uint8_t take_slot(assembler *self) {
  return self->idle_count ? self->idle[--self->idle_count] : (uint8_t)self->routine->slots++;
}

static void give_back(assembler *self, uint8_t slot) { self->idle[self->idle_count++] = slot; }

static void emit(assembler *self, ty_instruction instruction) {
  self->routine->code[self->routine->length++] = instruction;
}

static void emit_conversion(assembler *self, uint8_t to, ty_dtype to_dtype, uint8_t from, ty_dtype from_dtype) {
  emit(self, (ty_instruction){TY_ISA(ty_converters)[to_dtype][from_dtype], .slots = {to, from}});
}

/* A slot is given back only after the result has one, since a kernel may write another dtype than it reads. */
static void emit_formula(assembler *self, int index) {
  const ty_term *terms = self->routine->chain->terms, *term = &terms[index];
  ty_signature signature = ty_signatures[term->formula];
  ty_typed_formula typed = {term->formula, term->math};
  ty_instruction instruction = {ty_row_for(typed), typed};
  uint8_t *slots = instruction.slots;
  for (int k = 0; k < signature.operands; k++) {
    int operand = term->operands[k];
    bool converts = terms[operand].dtype != term->math;
    slots[k + 1] = converts ? take_slot(self) : self->slot_of[operand];
    if (converts) emit_conversion(self, slots[k + 1], term->math, self->slot_of[operand], terms[operand].dtype);
  }
  ty_dtype computed = signature.traits & TEST ? TY_BOOL : term->math;
  uint8_t result = self->slot_of[index] = term->array == TY_NO_ARRAY ? take_slot(self) : (uint8_t)term->array;
  slots[0] = computed == term->dtype ? result : take_slot(self);
  emit(self, instruction);
  if (slots[0] != result) {
    emit_conversion(self, result, term->dtype, slots[0], computed);
    give_back(self, slots[0]);
  }
  for (int k = 0; k < signature.operands; k++) {
    int operand = term->operands[k];
    if (slots[k + 1] != self->slot_of[operand]) give_back(self, slots[k + 1]);
    if (self->last_use[operand] != index || terms[operand].kind != TY_TERM_FORMULA) continue;
    if (terms[operand].array == TY_NO_ARRAY) give_back(self, self->slot_of[operand]);
    self->last_use[operand] = -1;
  }
}

/* The arrays that are large, and that the walk goes through from end to end. */
static unsigned find_streams(const ty_chain *chain) {
  enum { CACHED_BYTES = 256 << 10 };
  ty_iterator it;
  ty_iterator_init(&it, chain->arrays, chain->array_count, TY_ANY_ORDER);
  unsigned streams = 0;
  for (int k = 0; k < chain->array_count; k++) {
    int size = ty_dtype_size(chain->arrays[k].dtype);
    bool advances = it.step[0][k] == size && (it.size[1] == 1 || it.step[1][k] != 0);
    if (it.data[k] && advances && it.numel * size > CACHED_BYTES) streams |= 1U << k;
  }
  return streams;
}

static void make_tiles(ty_routine *self, const assembler *done) {
  const ty_chain *chain = self->chain;
  int widest = 1, numbers = 0;
  for (int i = 0; i < chain->count; i++) {
    const ty_term *term = &chain->terms[i];
    widest = TY_MAX(widest, ty_dtype_size(term->dtype));
    if (term->kind == TY_TERM_FORMULA) widest = TY_MAX(widest, ty_dtype_size(term->math));
    numbers += term->kind == TY_TERM_NUMBER;
  }
  int tiles = TY_MAX(numbers, self->slots - chain->array_count - numbers);
  self->tile_bytes = TILE_BYTES;
  while (tiles * self->tile_bytes > TY_ROUTINE_BYTES) self->tile_bytes /= 2;
  self->tile = self->tile_bytes / widest;
  for (int slot = 0; slot < self->slots; slot++) self->held[slot] = NULL;
  char *tile = self->numbers;
  for (int i = 0; i < chain->count; i++) {
    const ty_term *term = &chain->terms[i];
    if (term->kind != TY_TERM_NUMBER) continue;
    TY_ISA(ty_repeat)(tile, &term->number, ty_dtype_size(term->dtype), self->tile);
    self->held[done->slot_of[i]] = tile;
    tile += self->tile_bytes;
  }
}

void TY_ISA(ty_routine_make)(ty_routine *out, const ty_chain *chain) {
  assembler work = {out};
  out->chain = chain;
  out->length = 0;
  out->slots = chain->array_count;
  for (int i = 0; i < chain->count; i++) {
    const ty_term *term = &chain->terms[i];
    if (term->kind == TY_TERM_LOAD) work.slot_of[i] = (uint8_t)term->array;
    if (term->kind == TY_TERM_NUMBER) work.slot_of[i] = take_slot(&work);
    for (int k = 0; term->kind == TY_TERM_FORMULA && k < ty_signatures[term->formula].operands; k++)
      work.last_use[term->operands[k]] = i;
  }
  for (int i = 0; i < chain->count; i++)
    if (chain->terms[i].kind == TY_TERM_FORMULA) emit_formula(&work, i);
  make_tiles(out, &work);
  out->streams = out->length >= FEWEST_TO_FETCH ? find_streams(chain) : 0;
}

/* What is left to ask for of one array's coming tile. */
typedef struct {
  uintptr_t next, end, share;
} stream;

/* Only a few instructions touch the arrays, and memory would idle during the others. So each asks for its share of the
   coming tiles. */
static void run_tile(const ty_routine *self, char *const *slots, int64_t n) {
  stream streams[TY_MAX_OPERANDS];
  int count = 0;
  for (int k = 0; k < self->chain->array_count; k++) {
    if (!(self->streams >> k & 1)) continue;
    uintptr_t first = (uintptr_t)slots[k] + AHEAD, bytes = n * ty_dtype_size(self->chain->arrays[k].dtype);
    streams[count++] = (stream){first, first + bytes, (uint32_t)bytes / (uint32_t)self->length + 1};
  }
  for (const ty_instruction *each = self->code; each < self->code + self->length; each++) {
    for (stream *ahead = streams; ahead < streams + count; ahead++)
      for (uintptr_t stop = TY_MIN(ahead->next + ahead->share, ahead->end); ahead->next < stop; ahead->next += LINE)
        __builtin_prefetch((const void *)ahead->next); // NOLINT(*-int-to-ptr): it may lie beyond the array
    void *rows[TY_ROUTINE_ROWS];
    for (int k = 0; k < TY_ROUTINE_ROWS; k++) rows[k] = slots[each->slots[k]];
    each->kernel(rows, n, &each->typed);
  }
}

static void run_row(void *const *data, int64_t n, const void *context) {
  const ty_routine *self = context;
  const ty_chain *chain = self->chain;
  _Alignas(LINE) char tiles[TY_ROUTINE_BYTES];
  char *slots[TY_ROUTINE_SLOTS], *tile = tiles;
  for (int slot = chain->array_count; slot < self->slots; slot++) {
    slots[slot] = self->held[slot] ? (char *)self->held[slot] : tile;
    if (!self->held[slot]) tile += self->tile_bytes;
  }
  for (int64_t at = 0; at < n; at += self->tile) {
    for (int k = 0; k < chain->array_count; k++)
      slots[k] = (char *)data[k] + at * ty_dtype_size(chain->arrays[k].dtype);
    run_tile(self, slots, TY_MIN(self->tile, n - at));
  }
}

ty_tiled TY_ISA(ty_routine_job)(const ty_routine *self, const ty_array *arrays) {
  const ty_chain *chain = self->chain;
  ty_tiled job = {run_row, self, arrays, chain->array_count};
  for (const ty_term *term = chain->terms; term < chain->terms + chain->count; term++) {
    if (term->array == TY_NO_ARRAY) continue;
    job.dtypes[term->array] = term->dtype;
    *(term->kind == TY_TERM_LOAD ? &job.reads : &job.writes) |= 1U << term->array;
  }
  return job;
}
