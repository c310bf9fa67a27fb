/* Convolutions of float32 that are too small for cuDNN, whose calls take the host about as long as a billion
   products take a GPU, and whose deterministic kernels leave most of a GPU idle on them. */
#include "cuda/kernels/conv_tiles.h"

#include "cuda/kernels.h"

#include <stdlib.h>

enum {
  MOST_COUNTED = 1 << 29, /* so that 32 bits hold every offset and every sum of a slide */
  MOST_TURNS = 128,       /* for each processor, in stretches of a tile */
  FEWEST_TURNS = 4,       /* that make a part worth adding */
  LONGEST_SUM = 2048,
};

static bool shorten(ty_short_slide *out, const ty_slide *slide) {
  if (slide->stride > MOST_COUNTED / slide->outputs || slide->dilation > MOST_COUNTED / slide->taps ||
      slide->inputs > MOST_COUNTED || llabs(slide->padding) > MOST_COUNTED)
    return false;
  *out = (ty_short_slide){ty_divisor_of(slide->inputs), ty_divisor_of(slide->outputs), ty_divisor_of(slide->taps),
                          ty_divisor_of(slide->stride), (int32_t)slide->padding,       (int32_t)slide->dilation};
  return true;
}

static bool describe(ty_tiled_conv *out, const ty_conv *c, ty_conv_kind kind) {
  int64_t taps = c->y.taps * c->x.taps, inputs = c->batch * c->y.inputs * c->x.inputs,
          outputs = c->batch * c->y.outputs * c->x.outputs;
  int64_t counts[] = {[TY_CONV_OUTPUT] = c->groups * c->filters * outputs,
                      [TY_CONV_INPUT] = c->groups * c->sources * inputs,
                      [TY_CONV_WEIGHT] = c->groups * c->filters * c->sources * taps};
  if (TY_MAX(counts[0], TY_MAX(counts[1], counts[2])) > MOST_COUNTED) return false;
  *out = (ty_tiled_conv){
      .groups = (int32_t)c->groups,
      .sources = (int32_t)c->sources,
      .filters = (int32_t)c->filters,
      .rows = (int32_t)(kind == TY_CONV_INPUT ? c->sources : c->filters),
      .columns = (int32_t)(kind == TY_CONV_WEIGHT  ? c->sources * taps
                           : kind == TY_CONV_INPUT ? inputs
                                                   : outputs),
      .depth = (int32_t)(kind == TY_CONV_WEIGHT ? outputs : (kind == TY_CONV_INPUT ? c->filters : c->sources) * taps),
      .count = (int32_t)counts[kind],
      .input = c->input,
      .weight = c->weight,
      .output = c->output,
      .bias = c->bias};
  return shorten(&out->y, &c->y) && shorten(&out->x, &c->x);
}

ty_status ty_cuda_convolve_tiles(bool *done, const ty_conv *c, ty_conv_kind kind) {
  ty_tiled_conv job;
  *done = false;
  if (c->dtype != TY_FLOAT32 || !describe(&job, c, kind)) return TY_OK;
  int64_t processors = ty_cuda_facts(ty_cuda_queue()->index)->processors,
          tiles = c->groups * ty_ceil_div(job.rows, TY_CONV_TILE) * ty_ceil_div(job.columns, TY_CONV_TILE),
          turns = ty_ceil_div(job.depth, TY_CONV_STRETCH);
  if (tiles * turns > processors * MOST_TURNS) return TY_OK;
  *done = true;
  int64_t wanted = TY_MAX(TY_MIN(2 * processors / tiles, turns / FEWEST_TURNS), ty_ceil_div(job.depth, LONGEST_SUM));
  job.share = (int32_t)ty_ceil_div(turns, wanted) * TY_CONV_STRETCH;
  const int parts = (int)ty_ceil_div(job.depth, job.share);
  TY_SCRATCH(memory);
  if (parts > 1) TY_TRY(ty_scratch_take(&memory, (int64_t)parts * job.count, sizeof(float)));
  job.parts = memory.data;
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "conv_tiles.cu", "conv_tiles", "KIND=%d", kind));
  TY_TRY(TY_LAUNCH(kernel, ((ty_grid){(unsigned)tiles, parts, TY_BLOCK}), &job));
  if (parts == 1) return TY_OK;
  ty_teams teams = ty_teams_for(job.count, parts / TY_PACKET, false);
  TY_TRY(ty_cuda_kernel(&kernel, "conv_tiles.cu", "add_parts", "KIND=%d", kind));
  return TY_LAUNCH(kernel, ty_grid_of_teams(teams, job.count), &job, &teams, &parts);
}
