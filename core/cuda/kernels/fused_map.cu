/* Runs the function `chain`, which the source defines before it includes this, at every stop. */

extern "C" __global__ void __launch_bounds__(TY_BLOCK) fused_map(CONSTANT path walked, CONSTANT numbers given) {
  EACH(i, walked.route.stops) chain(walked, walked.find(i), given);
}
