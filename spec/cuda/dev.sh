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
  build_sim
  export LD_LIBRARY_PATH=$sim${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export TYCHO_CACHE=${TYCHO_CACHE:-$sim/cache/$(<"$sim/fingerprint")}
  export TYCHO_SIM_RECORDS=${TYCHO_SIM_RECORDS-$(records_folder)}
}

run_on_sim() {
  build "$root/build"
  use_sim
  use_build "$root/build"
  exec tycho "$@"
}

# run_specs_on_sim FOLDER [BUSTED_ARGS]
run_specs_on_sim() {
  use_sim
  export_once LUA_CPATH_5_4 ';' "$sim/?.so" "${LUA_CPATH_5_4:-${LUA_CPATH:-;}}"
  TYCHO_CUDA_EXACT=1 run_specs "$1" --run cuda "${@:2}"
}

dev_cuda_sim_test() {
  build "$root/build"
  (($#)) || rm -rf -- "$sim/records"
  run_specs_on_sim "$root/build" "$@"
  (($#)) || [[ ! -d $TYCHO_SIM_RECORDS ]] || touch -- "$TYCHO_SIM_RECORDS/complete"
}

# Prints FILE:NAME for each __global__ function of the product.
list_kernels() {
  local pattern='__global__\s+(?:void\s+|__launch_bounds__\s*(\((?:[^()]|(?1))*\))\s*)+\K\w+'
  (cd -- "$root/core" && grep -rPzoH "$pattern" cuda/kernels | tr '\0' '\n')
}

dev_cuda_compile() {
  local limit=600 records kernels
  [[ $* == '' || $* == --all ]] || die "cuda-compile takes only --all"
  [[ $* == '' ]] || limit=1000000
  build_sim
  records=$(records_folder)
  if [[ ! -f $records/complete ]]; then
    say "running the specs on the stand-in, to record their programs"
    TYCHO_SIM_RECORDS=$records "$root/dev" cuda-sim --test >&2 || true
  fi
  mapfile -t kernels < <(list_kernels)
  exec "$sim/compile_records" "$records" "$sim/passed" "$jobs" "$limit" "${kernels[@]}"
}

# copy_lua_module NAME BUNDLE: copies its Lua and C parts from wherever lua5.4 finds them.
copy_lua_module() {
  local kind folder part found=
  for kind in path cpath; do
    mkdir -p -- "$2/modules/$kind"
    while read -r folder; do
      for part in "$folder/$1"{,.lua,.so}; do
        [[ $part == /* && -e $part ]] || continue
        cp -rLn -- "$part" "$2/modules/$kind"
        found=yes
      done
    done < <(lua5.4 -e "for folder in package.$kind:gmatch '([^;]+)/%?' do print(folder) end")
  done
  [[ $found ]] || die "lua5.4 does not find $1, which busted needs"
}

# Copies the libraries that the given files need, but for the C library and the compiler's, which CUDA's own share.
copy_libraries() {
  local folder=$1 name path
  shift
  ldd "$@" | awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $1, $3 }' | sort -u |
    while read -r name path; do cp -L -- "$path" "$folder/$name"; done
}

dev_gpu_bundle() {
  local bundle=$root/build/tycho-gpu archive=$root/build/tycho-gpu.tar.gz lua openblas module objects commit size
  local launcher
  build "$root/build"
  lua=$(command -v lua5.4)
  openblas=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libopenblas.so.0" && !found++ { print $NF }')
  [[ $openblas ]] || die "the bundle needs OpenBLAS"
  rm -rf -- "$bundle"
  mkdir -p -- "$bundle"/{lib,main}
  cp -r -- "$root"/spec/cuda/bundle/* "$bundle"
  tar -c -C "$root" --exclude=spec/cuda/{sim,bundle} .busted bench core/include docs lua/tycho samples spec \
    build/tycho build/bin/tycho | tar -x -C "$bundle/main"
  sed -i 's|^exec "[^"]*"|exec lua5.4|' "$bundle/main/build/bin/tycho"
  [[ ! -d $root/../shared ]] || cp -rL -- "$root/../shared" "$bundle/shared"
  for module in busted cliargs dkjson lfs luassert mediator pl say system term; do
    copy_lua_module "$module" "$bundle"
  done
  cp -L -- "$lua" "$openblas" "$bundle/lib"
  mapfile -t objects < <(find "$bundle"/{main,modules} -name '*.so')
  if launcher=$(command -v mpiexec.hydra) && mpirun --version 2>/dev/null | grep -q HYDRA; then
    objects+=("$launcher" "${launcher%/*}/hydra_pmi_proxy")
    cp -L -- "${objects[@]: -2}" "$bundle/lib"
  else
    rm -f -- "$bundle/bin/mpirun" "$bundle/main/build/tycho/mpi.so" # the specs of two ranks are then pending
  fi
  copy_libraries "$bundle/lib" "$lua" "$openblas" "${objects[@]}"
  commit=$(git -C "$root" describe --always --dirty 2>/dev/null) || commit='of an unknown commit'
  echo "$commit, built on $(uname -m) with $(getconf GNU_LIBC_VERSION)" >"$bundle/version"
  tar -czf "$archive" --owner=0 --group=0 -C "$root/build" tycho-gpu
  rm -rf -- "$bundle"
  size=$(stat -c %s -- "$archive")
  ((size < 50000000)) || die "the bundle takes $size bytes, and must stay under 50 MB"
  echo "$archive: $((size / 1000000)) MB. On the machine with the GPU: tar -xf ${archive##*/} && tycho-gpu/check"
}
