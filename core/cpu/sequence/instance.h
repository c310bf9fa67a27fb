/* Defines the table REAL_KERNELS for the type `real`. */
#include "cpu/sequence/attention.h"
#include "cpu/sequence/lstm.h"

const ty_sequence_kernels REAL_KERNELS = {attend, attend_backward, lstm, lstm_backward};
