/* Scans and softmax: a team of threads goes along each line. */
#include "cuda/kernels.h"

#include "cuda/kernels/lines.h"

static ty_line_job job_for(ty_lines lines, ty_dtype dtype, const void *input, const void *second, void *output) {
  int64_t count = lines.outer * lines.inner;
  uintptr_t starts = (uintptr_t)input | (uintptr_t)second | (uintptr_t)output;
  bool vector = lines.inner == 1 && lines.length % TY_PACKET == 0 && starts % (TY_PACKET * ty_dtype_size(dtype)) == 0;
  ty_teams teams = ty_teams_for(count, lines.length / (lines.inner == 1 ? 1 : TY_PACKET), lines.inner == 1);
  return (ty_line_job){teams, vector, count, lines.length, lines.inner, input, second, output};
}

ty_status ty_cuda_softmax(const ty_softmax *given) {
  ty_line_job job = job_for(given->lines, given->dtype, given->input, given->grad, given->output);
  enum { HELD = 4 }; /* packets of a line, in the registers of each lane */
  bool held = job.vector && job.length <= HELD * TY_PACKET * TY_BLOCK;
  if (held) job.teams = ty_teams_for(job.count, ty_ceil_div(job.length, HELD * TY_PACKET) * TY_TEAM_STEPS, true);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "softmax.cu", "softmax", "T=%s;LOG=%d;BACKWARD=%d;HELD=%d",
                        ty_dtype_name(given->dtype), given->log, given->grad != NULL, held ? HELD : 0));
  return TY_LAUNCH(kernel, ty_grid_of_teams(job.teams, job.count), &job);
}

ty_status ty_cuda_scan_into(const ty_scan *given, ty_dtype output) {
  static const char *const kinds[] = {
      [TY_SCAN_SUM] = "sum",      [TY_SCAN_PRODUCT] = "product",     [TY_SCAN_MAX] = "largest",
      [TY_SCAN_MIN] = "smallest", [TY_SCAN_LOGSUMEXP] = "logsumexp", [TY_SCAN_AFFINE] = "affine"};
  ty_line_job job = job_for(given->lines, given->dtype, given->input, given->factors, given->output);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "scan.cu", "scan", "T=%s;OUT=%s;KIND=%s;FACTORS=%d", ty_dtype_name(given->dtype),
                        ty_dtype_name(output), kinds[given->kind], given->kind == TY_SCAN_AFFINE));
  ty_grid grid = ty_grid_of_teams(job.teams, job.count);
  grid.y = ty_parts_for(job.teams, job.count, job.length / TY_PACKET);
  TY_SCRATCH(carries);
  if (grid.y > 1) TY_TRY(ty_scratch_take(&carries, job.count, (size_t)grid.y * TY_CARRY_BYTES));
  const int reverse = given->reverse;
  for (int writes = grid.y == 1; writes <= 1; writes++)
    TY_TRY(TY_LAUNCH(kernel, grid, &job, &reverse, &carries.data, &writes));
  return TY_OK;
}
