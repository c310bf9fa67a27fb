/* A call that has run and is to be differentiated, be it of an op or of a script's Function. */
#ifndef TY_AUTOGRAD_RECORDING_H
#define TY_AUTOGRAD_RECORDING_H

#include "autograd/saved.h"

/* As a set of arguments: all of them, however many. */
#define TY_ALL_ARGS UINT32_MAX

static inline bool ty_arg_in(uint32_t set, int index) { return set == TY_ALL_ARGS || (index < 32 && set >> index & 1); }

/* The tensors among its arguments are its inputs, and have an edge each; absent entries of lists count too. */
typedef struct {
  ty_engine *engine;
  ty_op *op; /* NULL for a Function */
  const char *word;
  const ty_value *args;
  const ty_value *before;  /* the arguments as they were before the call, as far as the derivative keeps them */
  const ty_value *outputs; /* the results, or the mutated arguments of an op that has none */
  int arg_values, output_values;
  int input_count, output_count;
  uint32_t differentiable, mutated; /* sets of arguments */
  uint32_t tracked;                 /* the differentiable ones that require grad or have a tangent */
  uint32_t levels;                  /* at which one of either set has a tangent */
  bool recorded;                    /* the outputs get a history */
  const bool *constant;             /* for each output, whether it is marked as not differentiable; or NULL */
} ty_recording;

/* Counts the inputs and sees what the call needs, which is nothing unless `recorded` or `levels` is then set. */
ty_status ty_survey(ty_recording *self);
/* Counts the outputs, and says whether any is floating point. */
bool ty_count_outputs(ty_recording *self);
/* Which input an output is, if the call wrote to that; else -1. */
int ty_written_input(const ty_recording *self, const ty_tensor *output);

/* Gives the node its edges, and the outputs their histories and their tangents. `rule` is the host's, for tangents. */
ty_status ty_finish_recording(const ty_recording *self, ty_node *node, int rule);
/* For a tensor that the call overwrote and that is no output of `node`. Without a node its derivative is zero, and
   with one an error. */
ty_status ty_finish_side_effect(const ty_recording *self, ty_tensor *written, const ty_node *node);

#endif
