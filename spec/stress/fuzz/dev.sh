# ./dev stress fuzz [SECONDS] [TARGET...]

fuzz_build=$root/build/fuzz

# fuzz_target NAME SECONDS
fuzz_target() {
  local kept=${TYCHO_FUZZ_CORPUS:-$fuzz_build/corpus}/$1 status=0
  mkdir -p -- "$kept" "$TYCHO_FUZZ_FOLDER/seeds"
  TYCHO_FUZZ_TARGET=$1 TYCHO_FUZZ_SECONDS=$2 "$fuzz_build/fuzzer" "$kept" "$TYCHO_FUZZ_FOLDER/seeds" \
    "-dict=$TYCHO_FUZZ_FOLDER/dictionary" "-artifact_prefix=$kept." -max_len=4096 \
    -detect_leaks=0 -timeout=0 -report_slow_units=100000 -reload=0 -print_final_stats=1 >"$kept.log" 2>&1 || status=$?
  rm -rf -- "$TYCHO_FUZZ_FOLDER/seeds"
  ((status == 0)) || sed -E '/^(#[0-9]+\s|\sNEW_FUNC|INFO:|stat::|0x)/d' "$kept.log"
  ((status == 0)) && awk -v name="$1" '/ cov: / { edges = $4 } /^stat::/ { stat[substr($1, 7, 3)] = $2 }
    END { printf "%s: %d s, %d inputs, %d edges of C, %d lines of Lua\n", name, stat["cpu"], stat["num"], edges,
      stat["lua"] }' "$kept.log"
}

stress_fuzz() {
  local seconds=60 name known=("$root"/spec/stress/fuzz/targets/*.lua)
  known=("${known[@]##*/}") known=("${known[@]%.lua}")
  if [[ ${1-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
  fi
  for name; do [[ " ${known[*]} " == *" $name "* ]] || die "stress fuzz takes seconds, then any of: ${known[*]}"; done
  (($#)) || set -- "${known[@]}"

  install_packages clang libclang-rt-dev llvm # llvm puts names in the reports
  local project=$root/spec/stress/fuzz inputs=("${inputs[@]}" "$root"/spec/stress/fuzz/{CMakeLists.txt,host.c})
  local needs="$needs The fuzzer needs clang, with its runtime libraries."
  build "$fuzz_build" -DCMAKE_C_COMPILER=clang
  use_build "$fuzz_build"

  # Each write is synced, which is quick only in memory.
  TYCHO_FUZZ_FOLDER=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
  trap 'rm -rf -- "$scratch" "$TYCHO_FUZZ_FOLDER"' EXIT
  export TYCHO_FUZZ_FOLDER UBSAN_OPTIONS=print_stacktrace=1
  # libFuzzer's own limit on allocations works only together with its search for leaks.
  export ASAN_OPTIONS=max_allocation_size_mb=128:quarantine_size_mb=32:intercept_tls_get_addr=0
  for name; do check "$name" fuzz_target "$name" "$seconds"; done
}
