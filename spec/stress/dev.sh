# The commands of `./dev stress`. docs/testing.md describes them. Each is a function stress_NAME, which may write in
# `scratch` and adds to `passed` and `failed`, as `check` does.

dev_stress() {
  local names
  names=$(compgen -A function stress_ | sed 's/^stress_//' | paste -sd ' ')
  declare -F "stress_${1-}" >/dev/null || die "stress takes one of: $names"
  passed=0 failed=0
  cd -- "$root"
  "stress_$1" "${@:2}"
}

source "$root/spec/stress/fuzz/dev.sh"

# allocations [POINTS [BUSTED_ARGS]]. Only the plain build has caches, and only the other has checks.
stress_allocations() {
  export TYCHO_FAILURE_POINTS=${1-1000000} TYCHO_FAILURE_SEED=${TYCHO_FAILURE_SEED-$RANDOM}
  say "TYCHO_FAILURE_SEED=$TYCHO_FAILURE_SEED"
  dev_test spec/stress/allocations_spec.lua "${@:2}"
  ((failed > 0)) || dev_sanitize spec/stress/allocations_spec.lua "${@:2}"
}

# soak [MINUTES]
stress_soak() {
  build "$root/build"
  use_build "$root/build"
  check soak lua5.4 spec/stress/soak.lua "${1-30}" "$scratch"
}

stress_calls() {
  use_sanitizer asan
  use_build "$sanitized"
  # The test shows each report beside its call. Short stacks of allocations and a small quarantine save time.
  ASAN_OPTIONS+=:log_path=stderr:malloc_context_size=${3:+1}2:quarantine_size_mb=16 UBSAN_OPTIONS+=:log_path=stderr
  TYCHO_LUA_INCLUDE=$(cached "$sanitized" LUA_INCDIR) \
    check calls lua5.4 spec/stress/calls/main.lua "${1-1000000}" "${2-1}" "${@:3}"
}

stress_large() {
  build "$root/build"
  use_build "$root/build"
  ulimit -v $((12 << 20)) # an op that widens all the elements then fails, and the machine is spared
  check large lua5.4 spec/stress/large.lua "$@"
}
