/* The node of a call whose backward is one Lua function with a `ctx`: a Function's, or such an op's. */
#ifndef TY_BINDING_CONTEXT_H
#define TY_BINDING_CONTEXT_H

#include "binding.h"

/* What the methods of a ctx leave in it, under keys that no script can write. */
typedef enum {
  TY_NOTE_SAVED, /* these four are sequences with `n` at index 0 */
  TY_NOTE_SAVED_FOR_FORWARD,
  TY_NOTE_DIRTY,
  TY_NOTE_CONSTANT,
  TY_NOTE_KEEP_ABSENT, /* gradients that are zero come as nil */
  TY_NOTES,
} ty_note;
extern const char ty_note_keys[TY_NOTES];

/* Pushes a note of the ctx at `index`, and returns the length of its sequence. */
int ty_context_note(lua_State *L, int index, ty_note note);
/* Whether that sequence holds `tensor`. */
bool ty_context_names(lua_State *L, ty_binding *b, int index, ty_note note, const ty_tensor *tensor);

/* Pushes a new ctx. Its needs_input_grad has an entry for each of the first `count` arguments of the call. */
void ty_context_push_new(lua_State *L, ty_binding *b, const ty_recording *recording, int count);

typedef struct {
  int ctx, backward; /* stack indices */
  int positional;    /* the arguments that `backward` returns a value for */
  bool once;
  int rule;
  const ty_value *returned; /* the outputs as the script knows them, before they were claimed */
} ty_context_call;

/* Makes the node and finishes the recording. Runs under ty_lua_protect; the caller owns *out, even if this raises. */
void ty_context_record(ty_node **out, lua_State *L, ty_binding *b, ty_recording *recording,
                       const ty_context_call *call);

/* Pushes the ctx of a node, or nil if it has none. */
void ty_context_push(lua_State *L, const ty_binding *b, const ty_node *node);

#define TY_INTERMEDIATE_TEXT                                                                                           \
  "its forward saved a floating-point tensor that it neither took nor returned, and a second derivative through that " \
  "would be wrong: save the inputs and compute it again in backward, or return it too"

#endif
