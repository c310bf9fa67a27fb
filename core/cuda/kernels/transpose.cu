/* Copies IN that is contiguous along rows to OUT that is contiguous along columns. A tile passes through shared memory,
   so that both the reads and the writes of a warp are neighbours. */
#include "cuda/kernels/walk.cuh"

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    transpose(CONSTANT walk<4, 1> tiles, int64_t columns, int64_t rows, int64_t out_row_step, int64_t in_column_step) {
  __shared__ OUT tile[TY_WARP][TY_WARP + 1]; /* the extra one spreads a column over the banks */
  const int x = threadIdx.x % TY_WARP;
  for (int64_t number = blockIdx.x; number < tiles.route.stops; number += gridDim.x) {
    stop<4> here = tiles.find(number);
    int64_t width = columns - here.offset[2], height = rows - here.offset[3];
    for (int y = threadIdx.x / TY_WARP; y < TY_WARP; y += TY_BLOCK / TY_WARP)
      if (y < width && x < height)
        tile[y][x] = cast<OUT>(((const IN *)(tiles.at<char>(1, here) + y * in_column_step))[x]);
    __syncthreads();
    for (int y = threadIdx.x / TY_WARP; y < TY_WARP; y += TY_BLOCK / TY_WARP)
      if (x < width && y < height) ((OUT *)(tiles.at<char>(0, here) + y * out_row_step))[x] = tile[x][y];
    __syncthreads();
  }
}
