/* Positions, which count from 1, on a GPU. */
#pragma once

#include "cuda/kernels/fault.h"

/* The offset of a position among `size`. One that is none raises the alarm, and gives -1. */
inline int64_t offset_of(int64_t position, int64_t size, bool from_end, const ty_alarm &alarm) {
  if (position > 0 && position <= size) return position - 1;
  if (from_end && position < 0 && position >= -size) return position + size;
  ty_fault *fault = alarm.fault;
  fault->refused = alarm.call;
  if (atomicExch(&fault->raised, 1U) == 0) {
    fault->position = position;
    fault->size = size;
    fault->op = alarm.op;
    fault->noun = alarm.noun;
  }
  return -1;
}

/* Whether an earlier kernel of this call met a bad position. */
inline bool is_refused(const ty_alarm &alarm) { return alarm.fault->refused == alarm.call; }
