# The commands of ./dev for CUDA. docs/cuda-testing.md describes them.

sim=$root/build/cuda-sim

build_sim() {
  install_packages g++
  local project=$root/spec/cuda/sim inputs=("$root/spec/cuda/sim")
  local needs="the stand-in needs g++, and the CUDA Toolkit in /usr/local/cuda or in \$CUDA_HOME"
  build "$sim"
}

# Records of programs belong to the sources that made them.
records_folder() {
  local digest
  digest=$(find "$root"/core/{cuda,formulas} -type f -print0 2>/dev/null | sort -z | xargs -0 cat | cksum) || true
  echo "$sim/records/${digest%% *}"
}

use_sim() {
  build "$root/build"
  build_sim
  export LD_LIBRARY_PATH=$sim${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export TYCHO_CACHE=${TYCHO_CACHE:-$sim/cache/$(<"$sim/fingerprint")}
  export TYCHO_SIM_RECORDS=${TYCHO_SIM_RECORDS-$(records_folder)}
}

run_on_sim() {
  use_sim
  use_build "$root/build"
  exec tycho "$@"
}

dev_cuda_sim_test() {
  use_sim
  (($#)) || rm -rf -- "$sim/records"
  export_once LUA_CPATH_5_4 ';' "$sim/?.so" "${LUA_CPATH_5_4:-${LUA_CPATH:-;}}"
  run_specs "$root/build" --run cuda "$@"
}
