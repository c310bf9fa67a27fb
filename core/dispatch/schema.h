/* An op's signature, parsed from PyTorch's schema language. */
#ifndef TY_DISPATCH_SCHEMA_H
#define TY_DISPATCH_SCHEMA_H

#include "dispatch/value.h"

enum { TY_MAX_PARAMS = 32, TY_MAX_RESULTS = 16, TY_MAX_NAME = 64 };

typedef enum {
  TY_T_TENSOR,
  TY_T_INDEX_TENSOR, /* an integer tensor of positions */
  TY_T_INT,
  TY_T_DIM,   /* a position among the dims */
  TY_T_INDEX, /* a position along a dim */
  TY_T_FLOAT,
  TY_T_BOOL,
  TY_T_STRING,
  TY_T_SCALAR, /* a number or a boolean */
  TY_T_NUMBER,
  TY_T_DTYPE,
  TY_T_DEVICE,
  TY_T_GENERATOR,
} ty_type;

/* A parameter or a result. */
typedef struct {
  uint8_t type; /* a ty_type; of the entries, for a list */
  bool list;
  bool optional;
  bool optional_entries; /* Tensor?[] */
  bool mutated;          /* Tensor(a!) */
  char alias;            /* the letter of Tensor(a), or 0 */
  int8_t aliased;        /* of a result: the parameter with the same letter, or -1 */
  bool has_default;
  int32_t repeat; /* the N of int[N], which takes one integer for N */
  ty_value default_value;
  char name[TY_MAX_NAME]; /* "" for a result without one */
} ty_param;

typedef struct {
  uint32_t refs;
  int params, positional, results;
  uint32_t tensor_params;  /* bit n for parameter n: those that hold tensors, */
  uint32_t mutated_params; /* and those that are written to */
  /* The positional parameters that take, as it is, any tensor, any number, and any integer but 0. */
  uint32_t takes_tensor, takes_number, takes_integer;
  int required;     /* every parameter from here on has a default */
  bool has_views;   /* a result is a view of an argument */
  int device_param; /* the first `Device`, or -1 */
  ty_param *param, *result;
  char name[3 * TY_MAX_NAME]; /* "namespace::name" or "namespace::name.overload" */
  const char *text;           /* as declared */
} ty_schema;

static inline bool ty_holds_tensors(const ty_param *param) { return param->type <= TY_T_INDEX_TENSOR; }

/* Runs the loop's body with `index` at each set bit of `mask`, the lowest first. */
#define TY_EACH_BIT(index, mask)                                                                                       \
  for (uint64_t rest_ = (mask), index = 0; rest_ && ((index) = (uint64_t)__builtin_ctzll(rest_), 1); rest_ &= rest_ - 1)

ty_status ty_schema_parse(ty_schema **out, ty_engine *engine, const char *text);
/* Accepts NULL. */
void ty_schema_release(ty_schema *self, ty_engine *engine);

/* The parameter of that name, or -1. `stop` also finds `end`, which is a keyword of Lua, and `input` finds `self`. */
int ty_schema_find(const ty_schema *self, const char *name);

/* What a parameter takes, in a user's words: "Tensor", "sequence of integers". */
const char *ty_param_text(const ty_param *param);

#endif
