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
