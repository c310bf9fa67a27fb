/* The `ctx` of a Function, or of an op whose backward is one Lua function, and the node of such a call. */
#ifndef TY_BINDING_CONTEXT_H
#define TY_BINDING_CONTEXT_H

#include "binding.h"

/* What the methods of a ctx are told. */
typedef enum { TY_NOTE_SAVED, TY_NOTE_SAVED_FOR_FORWARD, TY_NOTE_DIRTY, TY_NOTE_CONSTANT, TY_NOTES } ty_note;

/* A ctx is a plain table that holds only the script's own fields. Its methods, `needs_input_grad` and `saved_tensors`
   work on the innermost frame that names it: that of its forward, or of a backward step. */
typedef struct ty_context_frame {
  struct ty_context_frame *outer;
  const void *ctx;
  int cached[2]; /* those two fields, in the registry */

  const ty_value *args; /* in the forward */
  int arg_count;
  uint32_t levels;            /* at which they have tangents */
  ty_value notes[TY_NOTES];   /* owned lists of tensors, or None */
  uint64_t falses;            /* the absent saved tensors that were given as false, not as nil */
  bool keeps_absent;          /* gradients that are zero come as nil */
  bool applies, grad_enabled; /* it is a Function's, and the mode of its caller */

  ty_node *node; /* in a backward step */
  const ty_step *step;
} ty_context_frame;

/* A frame is zeroed and entered outside ty_lua_protect, so that it is left whatever happens. */
static inline void ty_context_enter(ty_binding *b, ty_context_frame *frame) {
  frame->outer = b->frames;
  b->frames = frame;
}
void ty_context_leave(ty_binding *b, ty_context_frame *frame);

/* Pushes a new ctx for the frame. The value at `class` comes from core.context_class. */
void ty_context_push_new(lua_State *L, ty_context_frame *frame, int class);

static inline bool ty_context_names(const ty_context_frame *frame, ty_note note, const ty_tensor *tensor) {
  for (int i = 0; i < frame->notes[note].count; i++)
    if (tensor && frame->notes[note].tensors[i] == tensor) return true;
  return false;
}

/* The width of an argument or an output: these, or the length of a list. */
enum { TY_NO_TENSOR = -2, TY_ONE_TENSOR = -1 };

static inline int32_t ty_width_of(const ty_value *value) {
  return value->tag == TY_V_TENSOR ? TY_ONE_TENSOR : value->tag == TY_V_TENSORS ? value->count : TY_NO_TENSOR;
}

/* context_node.c */

typedef struct {
  const ty_context_frame *frame;
  int ctx; /* its stack index */
  bool once;
  int rule;
  const ty_value *returned; /* the outputs as the script knows them, before they were claimed */
  uint64_t started;         /* the serial of the engine before the script ran */
} ty_context_call;

/* Makes the node and finishes the recording. Runs under ty_lua_protect; the caller owns *out, even if this raises. */
void ty_context_record(ty_node **out, lua_State *L, ty_binding *b, ty_recording *recording,
                       const ty_context_call *call);

/* Push the two fields as the frame of a backward step has them. */
void ty_context_push_needs(lua_State *L, const ty_context_frame *frame);
void ty_context_push_saved(lua_State *L, ty_binding *b, const ty_context_frame *frame);

/* Pushes the ctx of a node, or nil if it has none. Returns whether gradients that are zero come as tensors. */
bool ty_context_push(lua_State *L, const ty_binding *b, const ty_node *node);

/* Whether the table at `index` holds a floating-point tensor whose dependence on the inputs of a ctx's node autograd
   has not seen: one that the call neither took nor gave. */
bool ty_context_holds_intermediate(lua_State *L, ty_binding *b, const ty_node *node, int index);

#define TY_INTERMEDIATE_TEXT                                                                                           \
  "its forward saved a floating-point tensor that it neither took nor returned, and a second derivative through that " \
  "would be wrong: save the inputs and compute it again in backward, or return it too"

#endif
