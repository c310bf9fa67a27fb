/* A whole ty_product of the type T in one launch, whatever its strides. Each thread computes one element. */
#include "cuda/kernels/product.h"
#include "cuda/kernels/walk.cuh"

typedef wrapping<T> V;
enum { OUT, A, B, ADDEND };
constexpr int TILE = TY_PRODUCT_TILE, DEPTH = TY_PRODUCT_DEPTH;
typedef V panel[TILE][DEPTH + 1]; /* the extra one spreads a column over the banks */

/* Loads up to TILE lines that lie `across` apart, in whichever order makes the reads of a warp neighbours. */
TY_INLINE void load_panel(panel &out, const T *first, int64_t across, int64_t along, int64_t lines, int depth) {
#pragma unroll
  for (int turn = 0; turn < DEPTH / TILE; turn++) {
    int i = turn * TY_BLOCK + threadIdx.x;
    int line = along <= across ? i / DEPTH : i % TILE, at = along <= across ? i % DEPTH : i / TILE;
    if (line < lines && at < depth) out[line][at] = cast<V>(first[line * across + at * along]);
  }
}

TY_INLINE V factor(int64_t bits) { return (V)reinterpret<either<is_floating<T>, double, int64_t>>(bits); }

/* Left alone, the compiler takes so many registers that only two blocks fit a processor. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK, 4)
    product(CONSTANT walk<4, 1> batch, CONSTANT ty_product_job job) {
  __shared__ panel rows, columns;
  const int y = threadIdx.x / TILE, x = threadIdx.x % TILE;
  const int64_t down = (job.m + TILE - 1) / TILE, across = (job.n + TILE - 1) / TILE;
  for (int64_t tile = blockIdx.x; tile < batch.route.stops * down * across; tile += gridDim.x) {
    const stop<4> here = batch.find(tile / across / down);
    const int64_t top = tile / across % down * TILE, left = tile % across * TILE;
    const bool inside = top + y < job.m && left + x < job.n;
    V sum = 0;
    for (int64_t done = 0; done < job.k; done += DEPTH) {
      const int depth = (int)least_of<int64_t>(DEPTH, job.k - done);
      load_panel(rows, batch.at<T>(A, here) + top * job.a.row + done * job.a.column, job.a.row, job.a.column,
                 job.m - top, depth);
      load_panel(columns, batch.at<T>(B, here) + left * job.b.column + done * job.b.row, job.b.column, job.b.row,
                 job.n - left, depth);
      __syncthreads();
      V part = 0;
      if (inside)
        for (int i = 0; i < depth; i++) part += rows[y][i] * columns[x][i];
      sum += part;
      __syncthreads();
    }
    if (!inside) continue;
    if (job.k > 0) sum *= factor(job.alpha);
    if (batch.operands[ADDEND].data)
      sum += factor(job.beta) *
             cast<V>(batch.at<T>(ADDEND, here)[(top + y) * job.addend.row + (left + x) * job.addend.column]);
    batch.at<T>(OUT, here)[(top + y) * job.n + left + x] = cast<T>(sum);
  }
}
