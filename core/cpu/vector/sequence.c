/* Sends the fused layers to the kernels of their element type. */
#include "cpu/sequence/kernels.h"

static const ty_sequence_kernels *typed(ty_dtype dtype) {
  return dtype == TY_FLOAT32 ? &TY_ISA(ty_sequence_float32) : &TY_ISA(ty_sequence_float64);
}

static ty_status attend(const ty_attention *job) { return typed(job->dtype)->attend(job); }
static ty_status attend_backward(const ty_attention *job) { return typed(job->dtype)->attend_backward(job); }
static ty_status lstm(const ty_lstm *job) { return typed(job->dtype)->lstm(job); }
static ty_status lstm_backward(const ty_lstm *job) { return typed(job->dtype)->lstm_backward(job); }

const ty_sequence_kernels TY_ISA(ty_cpu_sequence) = {attend, attend_backward, lstm, lstm_backward};
