/* 3-by-3 convolutions with fewer multiplications, by Winograd's minimal filtering. Summed over the sources, each point
   is a matrix product: of patches by sources, and sources by filters. The weight's gradient is the same formula read
   backwards. Only a region's inputs are held whole; all else is made a packet of channels at a time. */
#ifndef TY_CPU_DENSE_WINOGRAD_H
#define TY_CPU_DENSE_WINOGRAD_H

#include "cpu/dense/points.h"
#include "cpu/dense/region.h"

#include <stdatomic.h>

enum {
  CHUNK = 64,      /* the sources whose weights are changed just before their use */
  KEPT_CHUNKS = 8, /* so few, of a packet of filters each, are changed once for all the regions */
};

typedef struct {
  const layer *layer;
  int side;       /* of a patch of outputs */
  int64_t points; /* of a patch */
  tiling regions;
  int64_t patches; /* of the largest region */
  int64_t filters; /* of one item of work */
  int64_t depth;   /* the sources in one set of `weights` */
  bool keeps;      /* there is such a set for each block of the weight, not one that serves them in turn */
  scratch steps;
  /* A share for each thread: the matrices [packets of sources][patches], [depth] and [patches], and plain pixels. */
  scratch inputs, weights, outputs, picture;
  weight_sums sums;
  atomic_bool spoilt; /* a result is not finite, and may have spread over its patch */
} winograd_plan;

static void winograd_free(winograd_plan *plan) {
  scratch *owned[] = {&plan->steps, &plan->inputs, &plan->weights, &plan->outputs, &plan->picture, &plan->sums.others};
  for (int i = 0; i < TY_COUNT(owned); i++) scratch_free(owned[i]);
}

/* An odd count of lines spreads the points over the cache. */
static int64_t point_stride(int64_t rows) { return round_up(rows * PACKET, 2 * LINE) + LINE; }
static int64_t packets_of(int64_t count) { return divide_up(count, PACKET); }

static point_matrices input_points(const winograd_plan *plan, int64_t source, int part) {
  int64_t point = point_stride(packets_of(plan->layer->conv.sources) * plan->patches);
  return (point_matrices){share_of(&plan->inputs, part) + source * plan->patches, point};
}

static point_matrices weight_points(const winograd_plan *plan, int64_t set, int part) {
  int64_t point = point_stride(plan->depth);
  return (point_matrices){share_of(&plan->weights, part) + (plan->keeps ? set * plan->points * point : 0), point};
}

static point_matrices output_points(const winograd_plan *plan, int part) {
  return (point_matrices){share_of(&plan->outputs, part), point_stride(plan->patches)};
}

static int64_t patches_of(const region *r, int side) {
  return r->images * divide_up(r->y.outputs, side) * divide_up(r->x.outputs, side);
}

/* For one image of the region, in whole patches. That of the inputs has a border. */
static picture patch_picture(const winograd_plan *plan, const region *r, int border, bool cleared, int part) {
  picture pixels = {share_of(&plan->picture, part), (round_up(r->x.outputs, plan->side) + border) * PACKET, PACKET};
  if (cleared) clear(pixels.data, (round_up(r->y.outputs, plan->side) + border) * pixels.row);
  return pixels;
}

/* Changes the patches of one image, and moves `points` past them. */
SPECIALISED void change_patches(winograd_plan *plan, const region *r, picture pixels, point_matrices *points,
                                const real *bias, change kind) {
  int64_t across = divide_up(r->x.outputs, plan->side);
  for (int64_t y = 0; y < r->y.outputs; y += plan->side, points->data += across * PACKET) {
    squares plain = {pixels.data + y * pixels.row, pixels.row, PACKET, (int64_t)plan->side * PACKET};
    if (!change_squares(plain, *points, across, bias, NULL, kind, plan->side)) atomic_store(&plan->spoilt, true);
  }
}

/* The inputs that a region reads from its first image, which may be none. */
static planes region_inputs(const ty_conv *conv, const region *r, channels sources) {
  int64_t top = TY_MAX(-r->y.padding, 0), rows = TY_MIN(r->y.outputs + 2 - r->y.padding, r->y.inputs) - top;
  int64_t left = TY_MAX(-r->x.padding, 0), columns = TY_MIN(r->x.outputs + 2 - r->x.padding, r->x.inputs) - left;
  if (rows <= 0 || columns <= 0) return (planes){0};
  real *corner = (real *)input_of(conv, r, 0, sources) + top * r->x.inputs + left;
  return (planes){corner, r->y.inputs * r->x.inputs, r->x.inputs, sources.count, rows, columns};
}

static void change_inputs(winograd_plan *plan, const region *r, int64_t group, int part) {
  const ty_conv *conv = &plan->layer->conv;
  picture pixels = patch_picture(plan, r, 2, true, part), inside = pixels;
  for (int64_t first = 0; first < conv->sources; first += PACKET) {
    point_matrices points = input_points(plan, first, part);
    for (region one = *r; one.image < r->image + r->images; one.image++) {
      planes from = region_inputs(conv, &one, (channels){group, first, TY_MIN(PACKET, conv->sources - first)});
      if (from.data) {
        inside.data = pixels.data + TY_MAX(r->y.padding, 0) * pixels.row + TY_MAX(r->x.padding, 0) * PACKET;
        read_planes(inside, from);
      }
      change_patches(plan, r, pixels, &points, NULL, FROM_INPUT);
    }
  }
}

/* Fetches the same planes of each image of a region, if its rows are whole. An image has `channel_count` planes. */
static errand planes_errand(const winograd_plan *plan, const region *r, planes first, int64_t channel_count) {
  if (plan->regions.across > 1) return (errand){0};
  if (r->images == 1) return (errand){first.data, first.plane, first.count, first.rows * first.row};
  return (errand){first.data, channel_count * first.plane, r->images, first.count * first.plane};
}

/* Fetches one of `pieces` of the inputs of the region at `index`, if there is one. */
static errand inputs_errand(const winograd_plan *plan, int64_t index, int64_t group, int64_t piece, int64_t pieces) {
  const ty_conv *conv = &plan->layer->conv;
  int64_t first = piece * conv->sources / pieces, count = (piece + 1) * conv->sources / pieces - first;
  if (index >= plan->regions.count) return (errand){0};
  region r = region_at(plan->layer, &plan->regions, index);
  return planes_errand(plan, &r, region_inputs(conv, &r, (channels){group, first, count}),
                       conv->groups * conv->sources);
}

static errand outputs_errand(const winograd_plan *plan, int64_t index, channels filters) {
  const layer *l = plan->layer;
  if (index >= plan->regions.count) return (errand){0};
  region r = region_at(l, &plan->regions, index);
  return planes_errand(plan, &r, output_planes(l, &r, 0, filters), l->conv.groups * l->conv.filters);
}

static void change_gradients(winograd_plan *plan, const region *r, channels filters, int part) {
  picture pixels = patch_picture(plan, r, 0, true, part);
  point_matrices points = output_points(plan, part);
  for (int64_t image = 0; image < r->images; image++) {
    read_planes(pixels, output_planes(plan->layer, r, image, filters));
    change_patches(plan, r, pixels, &points, NULL, FROM_OUTPUT);
  }
}

static void restore_outputs(winograd_plan *plan, const region *r, channels filters, int part) {
  const real *given = bias_of(&plan->layer->conv, filters);
  real bias[PACKET] = {0};
  if (given) copy_row(bias, given, filters.count);
  picture pixels = patch_picture(plan, r, 0, false, part);
  point_matrices points = output_points(plan, part);
  for (int64_t image = 0; image < r->images; image++) {
    change_patches(plan, r, pixels, &points, bias, TO_OUTPUT);
    write_planes(output_planes(plan->layer, r, image, filters), pixels);
  }
}

/* Where the weights of some filters and sources lie. */
static errand weight_rows(const layer *l, channels filters, int64_t first, int64_t count) {
  const ty_conv *conv = &l->conv;
  if (l->order == AS_GIVEN)
    return (errand){weights_of(l, filters).data + first * 9, l->weight_row, filters.count, count * 9};
  int64_t kernel = (filters.group * conv->sources + first) * conv->filters + filters.first;
  return (errand){(const real *)conv->weight + kernel * 9, conv->filters * 9, count, filters.count * 9};
}

/* Returns what is left of the errand. */
static errand change_weights(const winograd_plan *plan, point_matrices points, channels filters, int64_t first,
                             int64_t end, errand coming) {
  enum { SOURCES = 8 }; /* at a time */
  alignas(64) real taps[SOURCES * 9 * PACKET];
  points.point = point_stride(CHUNK); /* as it was, but a constant */
  if (filters.count < PACKET) clear(taps, TY_COUNT(taps));
  for (; first < end; first += SOURCES, points.data += SOURCES * PACKET) {
    int64_t count = TY_MIN(SOURCES, end - first);
    errand from = weight_rows(plan->layer, filters, first, count);
    if (plan->layer->order == AS_GIVEN && count == SOURCES && filters.count % 8 == 0) {
      for (int64_t f = 0; f < filters.count; f += 8) {
        UNROLLED for (int64_t i = 0; i < SOURCES * 9; i += 4) {
          transpose_8(taps + i * PACKET + f, PACKET, from.row + f * from.apart + i, from.apart);
        }
      }
    } else if (plan->layer->order == AS_GIVEN) {
      copy_matrix(taps, PACKET, (matrix){from.row, 1, from.apart}, from.length, filters.count);
    } else {
      for (int64_t c = 0; c < count; c++)
        copy_matrix(taps + (c * 9 + 8) * PACKET, -PACKET, (matrix){from.row + c * from.apart, 1, 9}, 9, filters.count);
    }
    change_squares((squares){taps, 3 * PACKET, PACKET, 9 * PACKET}, points, count, NULL, &coming, FROM_WEIGHT,
                   plan->side);
  }
  return coming;
}

/* Items go through the packets of filters, then the regions, then the groups. */
static void winograd_output_item(void *context, int64_t item, int64_t previous, int part) {
  winograd_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  int64_t packets = packets_of(conv->filters), each = packets * plan->regions.count, group = item / each;
  int64_t packet = group * packets + item % packets;
  int64_t index = item % each / packets;
  region r = region_at(plan->layer, &plan->regions, index);
  channels filters = channels_at(packet, PACKET, conv->filters);
  int64_t chunks = divide_up(conv->sources, CHUNK);
  for (int64_t set = 0; plan->keeps && !ty_continues(item, previous, each) && set < packets * chunks; set++) {
    int64_t first = set % chunks * CHUNK;
    change_weights(plan, weight_points(plan, set, part),
                   channels_at(group * packets + set / chunks, PACKET, conv->filters), first,
                   TY_MIN(first + CHUNK, conv->sources), (errand){0});
  }
  if (!ty_continues(item, previous, packets)) change_inputs(plan, &r, group, part);
  point_product p = {.out = output_points(plan, part),
                     .points = plan->points,
                     .rows = patches_of(&r, plan->side),
                     .steps = offsets_of(&plan->steps, 0)};
  for (int64_t first = 0; first < conv->sources; first += plan->depth, p.adds = true) {
    p.a = input_points(plan, first, part);
    p.b = weight_points(plan, item % packets * chunks + first / CHUNK, part);
    p.depth = TY_MIN(plan->depth, conv->sources - first);
    if (plan->keeps) {
      p.errands[0] = first ? (errand){0} : outputs_errand(plan, index, filters);
      p.errands[1] = inputs_errand(plan, index + 1, group, item % packets * chunks + first / CHUNK, packets * chunks);
    } else {
      int64_t next = (first + p.depth) % conv->sources;
      channels coming = next ? filters : channels_at(group * packets + (item + 1) % packets, PACKET, conv->filters);
      errand weights = weight_rows(plan->layer, coming, next, TY_MIN(plan->depth, conv->sources - next));
      p.errands[0] = change_weights(plan, p.b, filters, first, first + p.depth, weights);
    }
    multiply_points(&p, false);
  }
  restore_outputs(plan, &r, filters, part);
}

static void restore_weights(winograd_plan *plan, point_matrices points, errand to) {
  alignas(64) real taps[PACKET * 9 * PACKET];
  squares plain = {taps, 3 * PACKET, PACKET, 9 * PACKET};
  if (!change_squares(plain, points, to.length / 9, NULL, NULL, TO_WEIGHT, plan->side))
    atomic_store(&plan->spoilt, true);
  copy_matrix((real *)to.row, to.apart, (matrix){taps, 1, PACKET}, to.rows, to.length);
}

/* Items go through the blocks of filters, then the shares of the regions, then the groups. */
static void winograd_weight_item(void *context, int64_t item, int64_t previous, int part) {
  winograd_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  int64_t blocks = divide_up(conv->filters, plan->filters), share = item / blocks % plan->sums.shares;
  channels all = channels_at(item / blocks / plan->sums.shares * blocks + item % blocks, plan->filters, conv->filters);
  int64_t first = first_region(&plan->sums, &plan->regions, share);
  int64_t end = first_region(&plan->sums, &plan->regions, share + 1);
  int64_t sets = packets_of(all.count) * packets_of(conv->sources);
  for (int64_t index = first; index < end; index++) {
    region r = region_at(plan->layer, &plan->regions, index);
    if (end - first > 1 || !ty_continues(item, previous, blocks)) change_inputs(plan, &r, all.group, part);
    point_product p = {.b = output_points(plan, part),
                       .points = plan->points,
                       .depth = patches_of(&r, plan->side),
                       .steps = offsets_of(&plan->steps, 0),
                       .adds = index > first};
    for (int64_t done = 0, set = 0; done < all.count; done += PACKET) {
      channels filters = {all.group, all.first + done, TY_MIN(PACKET, all.count - done)};
      change_gradients(plan, &r, filters, part);
      int64_t next = done + PACKET < all.count ? done + PACKET : 0;
      channels coming = {all.group, all.first + next, TY_MIN(PACKET, all.count - next)};
      p.errands[0] = outputs_errand(plan, index + (next == 0), coming);
      for (int64_t source = 0; source < conv->sources; source += PACKET, set++) {
        p.out = weight_points(plan, set, part);
        p.a = input_points(plan, source, part);
        p.rows = TY_MIN(PACKET, conv->sources - source);
        errand weights = {weight_sums_of(&plan->sums, share, filters, source), plan->layer->weight_row, filters.count,
                          p.rows * 9};
        p.errands[1] = index + 1 == end ? weights : inputs_errand(plan, index + 1, all.group, set, sets);
        multiply_points(&p, true);
        p.errands[0] = (errand){0};
        if (index + 1 == end) restore_weights(plan, p.out, weights);
      }
    }
  }
}

static int64_t all_patches(const ty_conv *conv, int side) {
  return patches_of(&(region){.images = conv->batch, .y = conv->y, .x = conv->x}, side);
}

/* The multiplications that take as long as changing one value to or from the points: a weight's, and a pixel's. */
enum { WEIGHT_CHANGE = 4, PIXEL_CHANGE = 14 };

/* The side of the patches that are fastest, or 0 if the direct method is. */
static int winograd_side(const ty_conv *conv) {
  bool fits = conv->y.taps == 3 && conv->x.taps == 3 && conv->y.stride == 1 && conv->x.stride == 1 &&
              conv->y.dilation == 1 && conv->x.dilation == 1 && conv->sources >= 16 && conv->filters >= 16;
  if (!fits) return 0;
  double sources = (double)conv->sources, filters = (double)round_up(conv->filters, PACKET);
  double least = 9 * sources * (double)conv->filters * (double)round_up(pixels_of(conv), LANES);
  int best = 0;
  for (int side = 2; side <= 4; side += 2) {
    double patches = (double)all_patches(conv, side);
    double changes = WEIGHT_CHANGE * sources * filters + PIXEL_CHANGE * patches * (sources + filters);
    double cost = (side + 2) * (side + 2) * (sources * filters * patches + changes);
    if (cost >= least) continue;
    least = cost;
    best = side;
  }
  return best;
}

/* These two choose the regions and the blocks, and return the count of items. */
static int64_t plan_outputs(winograd_plan *plan, int parts) {
  const ty_conv *conv = &plan->layer->conv;
  int64_t patches = all_patches(conv, plan->side);
  plan->keeps = divide_up(conv->sources, CHUNK) * packets_of(conv->filters) <= KEPT_CHUNKS && patches > 64;
  /* A region has its inputs in the cache if it can, and enough patches to pay for reading or changing the weights. */
  int64_t fitting = TY_MAX(BLOCK / (plan->points * conv->sources), plan->keeps ? 48 : 96);
  int64_t wanted = divide_up(patches, fitting), each = divide_up(parts, conv->groups);
  /* Threads that share a region each change its inputs, and those that do not each change the weights. */
  if (wanted < each && PIXEL_CHANGE * patches > 2 * WEIGHT_CHANGE * conv->filters) wanted = each;
  plan->regions = cut_regions(conv, wanted, plan->side);
  plan->filters = conv->filters;
  plan->depth = CHUNK;
  return conv->groups * plan->regions.count * packets_of(conv->filters);
}

static int64_t plan_gradient(winograd_plan *plan, int parts) {
  const ty_conv *conv = &plan->layer->conv;
  int64_t fitting = TY_MAX(BLOCK / (plan->points * conv->sources), 96);
  int64_t wanted = divide_up(all_patches(conv, plan->side), fitting);
  plan->filters = even_block(conv->filters,
                             wanted == 1 ? PACKET : TY_MAX(KEPT_CHUNKS * CHUNK * PACKET / conv->sources, 64), PACKET);
  int64_t blocks = conv->groups * divide_up(conv->filters, plan->filters), shares = shares_for(conv, blocks, parts);
  plan->regions = cut_regions(conv, round_up(wanted, shares), plan->side);
  plan->sums.shares = TY_MIN(shares, plan->regions.count);
  plan->keeps = plan->regions.count > plan->sums.shares;
  plan->depth = PACKET;
  return blocks * plan->sums.shares;
}

static ty_status winograd_allocate(winograd_plan *plan, int parts, bool gradient) {
  const tiling *t = &plan->regions;
  plan->patches = t->images * (t->rows / plan->side) * (t->columns / plan->side);
  int64_t packets = packets_of(plan->layer->conv.sources), depth = gradient ? plan->patches : plan->depth;
  int64_t sets = plan->keeps ? packets_of(plan->filters) * divide_up(plan->layer->conv.sources, plan->depth) : 1;
  TY_TRY(scratch_new(&plan->inputs, parts, plan->points * point_stride(packets * plan->patches)));
  TY_TRY(scratch_new(&plan->weights, parts, sets * plan->points * point_stride(plan->depth)));
  TY_TRY(scratch_new(&plan->outputs, parts, plan->points * point_stride(plan->patches)));
  TY_TRY(scratch_new(&plan->picture, parts, (t->rows + 2) * (t->columns + 2) * PACKET));
  TY_TRY(offsets_new(&plan->steps, 1, depth));
  for (int64_t k = 0; k < depth; k++)
    offsets_of(&plan->steps, 0)[k] = gradient ? k * PACKET : (k - k % PACKET) * plan->patches + k % PACKET;
  return gradient ? weight_sums_new(&plan->sums, &plan->layer->conv, plan->sums.shares) : TY_OK;
}

/* `*done` stays false if the direct method must do it, because it is faster or because a result is not finite. */
static ty_status try_winograd(bool *done, const layer *l, bool gradient) {
  if (sizeof(real) != sizeof(float)) return TY_OK; /* who asks for float64 wants accuracy first */
  int side = winograd_side(&l->conv), parts = conv_parts(&l->conv);
  if (!side) return TY_OK;
  __attribute__((cleanup(winograd_free)))
  winograd_plan plan = {.layer = l, .side = side, .points = (int64_t)(side + 2) * (side + 2)};
  int64_t items = gradient ? plan_gradient(&plan, parts) : plan_outputs(&plan, parts);
  parts = (int)TY_MIN(parts, items);
  TY_TRY(winograd_allocate(&plan, parts, gradient));
  ty_share_items(items, parts, gradient ? winograd_weight_item : winograd_output_item, &plan);
  if (gradient) weight_sums_finish(&plan.sums);
  *done = !atomic_load(&plan.spoilt);
  return TY_OK;
}

#endif
