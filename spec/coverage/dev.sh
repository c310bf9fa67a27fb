# The command of ./dev for line coverage. docs/testing.md describes it.

# Makes every lua5.4 that starts from now on note its lines in FOLDER/lines.
hook_lines() {
  local folder=$1 hook
  mkdir -p -- "$folder/lines"
  quietly "${CC:-cc}" -O2 -shared -fPIC -I"$(cached "$folder" LUA_INCDIR)" -o "$folder/lines.so" \
    "$root/spec/coverage/lines.c" || die "the line hook does not compile"
  hook="assert(package.loadlib([==[$folder/lines.so]==], 'count_lines'))"
  export LUA_INIT_5_4="$hook([==[$root/lua]==], [==[$folder/lines]==])"
}

dev_coverage() {
  local folder=$root/build/coverage good bad
  (($#)) || [[ ! -d $folder ]] || find "$folder" \( -name '*.gcda' -o -path '*/lines/*' \) -delete
  # Atomic counters would double the time. Plain ones lose counts to races, so only specs that ask get more threads.
  build "$folder" -DCMAKE_BUILD_TYPE=Coverage "-DCMAKE_C_FLAGS_COVERAGE=-O0 --coverage -fprofile-update=single"
  export TYCHO_NUM_THREADS=1
  hook_lines "$folder"
  run_specs "$folder" "$@"
  if (($# == 0)) && [[ $(cached "$folder" CUDA_INCDIR) ]]; then
    good=$passed bad=$failed
    TYCHO_SIM_RECORDS='' run_specs_on_sim "$folder"
    passed=$((passed + good)) failed=$((failed + bad))
  fi
  unset LUA_INIT_5_4
  check coverage lua5.4 spec/coverage/report.lua "$folder"
}
