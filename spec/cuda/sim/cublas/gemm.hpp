// C = alpha op(A) op(B) + beta C, for batches of column-major matrices.
#pragma once

#include "elements.hpp"
#include "handle.hpp"

#include <algorithm>
#include <vector>

// `rows` and `columns` are those of op(X).
struct matrices {
  const void *data;
  cudaDataType type;
  cublasOperation_t op;
  int64_t rows, columns, leading, step;

  int64_t at(int64_t batch, int64_t row, int64_t column) const {
    return batch * step + (op == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }

  bool is_valid(int64_t count) const {
    if (op != CUBLAS_OP_N && op != CUBLAS_OP_T) return false;
    if (rows < 1 || columns < 1 || step < 0 || leading < (op == CUBLAS_OP_N ? rows : columns)) return false;
    return reinterpret_cast<uintptr_t>(data) % sim::size_of(type) == 0 &&
           sim::is_device_memory(data, (at(count - 1, rows - 1, columns - 1) + 1) * sim::size_of(type));
  }

  // One matrix, column by column.
  std::vector<double> read(int64_t batch) const {
    std::vector<double> values(rows * columns);
    for (int64_t j = 0; j < columns; j++)
      for (int64_t i = 0; i < rows; i++) values[i + j * rows] = sim::load(data, type, at(batch, i, j));
    return values;
  }
};

struct gemm {
  matrices a, b, c;
  int64_t count;
  double alpha, beta;
  const void *bias; // NULL, or a column that is added to each of the result's

  cublasStatus_t check(cublasComputeType_t math) const {
    if (!sim::size_of(c.type) || a.type != c.type || b.type != c.type) return CUBLAS_STATUS_NOT_SUPPORTED;
    if (math != (c.type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F)) return CUBLAS_STATUS_INVALID_VALUE;
    bool valid = count >= 1 && count <= 65535 && a.is_valid(count) && b.is_valid(count) && c.is_valid(count) &&
                 (count == 1 || c.step >= c.leading * c.columns) &&
                 (!bias || sim::is_device_memory(bias, c.rows * sim::size_of(c.type)));
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
  }

  void operator()() const {
    std::vector<double> sums(c.rows);
    for (int64_t batch = 0; batch < count; batch++) {
      const std::vector<double> left = a.read(batch), right = b.read(batch);
      for (int64_t j = 0; j < c.columns; j++) {
        std::fill(sums.begin(), sums.end(), 0);
        for (int64_t k = 0; k < b.rows; k++) {
          const double factor = right[k + j * b.rows];
          for (int64_t i = 0; i < c.rows; i++) sums[i] += left[i + k * c.rows] * factor;
        }
        for (int64_t i = 0; i < c.rows; i++) {
          double value = alpha * sums[i] + (bias ? sim::load(bias, c.type, i) : 0);
          if (beta != 0) value += beta * sim::load(c.data, c.type, c.at(batch, i, j));
          sim::store(const_cast<void *>(c.data), c.type, c.at(batch, i, j), value);
        }
      }
    }
  }
};
