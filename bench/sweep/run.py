"""Times many small cases in PyTorch and in Tycho, compares their results, and flags what is slow or grows too fast.

Usage: python bench/sweep/run.py [--threads 2] [--keep FILE] [--growth] [--list] [PATTERN...], with `tycho` on the PATH.

A pattern is a regular expression, searched for in "FAMILY/NAME"; without one, every case runs. The exit status is 1
if a case fails, differs from PyTorch, or is flagged each time that it is measured. `--keep FILE` stores PyTorch's times
and results, and reuses those that are there. `--list` prints the cases as Lua. `--growth` needs Linux and no PyTorch:
it runs Tycho at a case's size and at the size with ten times the work. A time that grows too fast is taken again with
the caches emptied before each call, and flagged if it still does. With one thread the times are CPU times, which other
programs hardly bend.

A ratio compares each side's best time. A busy host can hide one side's best for seconds, so a case that seems slow is
timed again after all the others, afresh and on both sides, even with `--keep`. They then take equal turns, first one
and then the other in front, and the median of the ratios of neighbouring turns decides. Both lines are printed.

A family is a file in cases/ that calls `case`. A case is written once, in Python, and translate.py turns it into Lua:

    case("add transposed", 1001, "a = values(n, n).t(); b = values(n, n)", "a + b", work="n**2")
    case("max of rows", 1001, "a = values(n, 777, dtype=torch.bfloat16)", "a.max(D1)", positions=True)
    case("linear, both ways", 64, "x = values(n, 300).requires_grad_(); layer = filled(nn.Linear(300, 70))",
         "gradients(layer(x), [x, layer.weight])")

The arguments are the name, the size `n`, the statements that make the inputs, and the statements to time, of which the
last is the result: a tensor, a boolean or a list. `Case` describes the options. The code sees `torch`, `nn`, `F` and:

    D0 ... D5                  dims and other positions: 0 to 5 in PyTorch, 1 to 6 in Tycho. Negative ones need no help.
    values(*shape, dtype=)     the same scattered numbers on both sides, new ones at each call: floats in [-1, 1),
                               integers in [0, 100), or booleans
    positions(count, *shape)   an int64 tensor of scattered positions in a dim of `count` elements
    filled(module)             the module, with `values` for parameters, scaled by their fan-in
    gradients(y, inputs, g)    the gradients of the list `inputs`, given `g` for `y`; by default `g` is `y`
    first(call)                the first of a call's several results
"""

import argparse
import json
import math
import re
import runpy
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from sides import Failure, PyTorch, Tycho
from translate import to_lua

SLOWEST, SLOW = 0.7, "  SLOW"
GROWTH_MARGIN = 1.5  # for noise, and for a logarithm that the stated work leaves out
COLD_MARGIN = 2  # even from empty caches, only a small case keeps its result and its later passes in them
MEMORY_FLOOR = 4 << 20  # smaller peaks are mostly code, stacks and the rounding of pages
TURN, LONGER_TURN, RETRIES = 0.04, 0.15, 3
PAIRS = 9  # of turns, when a slow case is timed again
SETTLE = 0.01  # lets the other side's threads stop spinning
TOLERANCES = {"float64": 1e-8, "float32": 1e-3, "float16": 1e-2, "bfloat16": 5e-2}


@dataclass
class Case:
    name: str
    n: int
    setup: str
    run: str
    work: str = "n"  # how the work grows, in terms of n and log
    check: bool = True  # false for random numbers: only shapes and dtypes are compared
    positions: bool = False  # the int64 results are positions, so Tycho's are larger by 1
    scattered: bool = False  # memory is visited out of order, so leaving the caches costs what it costs a gather
    tolerance: float = 0  # relative, in place of the dtype's
    lua_setup: str = ""  # Lua to use in place of the translation; it assigns globals
    lua_run: str = ""  # likewise; it returns the result

    def work_at(self, n):
        return eval(self.work, {"n": n, "log": math.log})

    def lua(self):
        return self.lua_setup or to_lua(self.setup), self.lua_run or to_lua(self.run, returns=True)


def read_cases(patterns):
    cases = []
    for path in sorted(Path(__file__).with_name("cases").glob("*.py")):
        def case(name, *arguments, family=path.stem, **options):
            cases.append(Case(f"{family}/{name}", *arguments, **options))
        runpy.run_path(str(path), {"case": case})
    return [case for case in cases if not patterns or any(re.search(pattern, case.name) for pattern in patterns)]


def difference(case, expected, got):
    """Says how two lists of summaries differ, if they do. Rounding moves a projection by a share of the norm."""
    if not expected:
        return "the case gives nothing to compare"
    if [summary[:2] for summary in expected] != [summary[:2] for summary in got]:
        return f"expected {[summary[:2] for summary in expected]}, got {[summary[:2] for summary in got]}"
    for i, ((dtype, _, *wanted), (_, _, *found)) in enumerate(zip(expected, got) if case.check else ()):
        limit = (case.tolerance or TOLERANCES.get(dtype, 1e-12)) * wanted[0]
        if not all(abs(a - b) <= limit for a, b in zip(wanted, found)):
            return f"result {i + 1}: expected norm and projection {wanted}, got {found}"
    return None


def turn(side, seconds):
    time.sleep(SETTLE)
    return side.best_time(seconds)


def verdict(theirs, ours, wrong=None):
    flag = f"  DIFFERS: {wrong}" if wrong else SLOW if theirs / ours < SLOWEST else ""
    return f"{theirs * 1e6:10.1f} {ours * 1e6:10.1f} {theirs / ours:7.2f}x{flag}", flag


def compare(case, tycho, pytorch, kept):
    """Returns the case's line, and its flag if it has one."""
    key = json.dumps([case.setup, case.run, case.n, tycho.threads])
    live = key not in kept
    if live:
        kept[key] = {"results": pytorch.prepare(case, case.n), "time": math.inf}
    theirs, ours = kept[key], math.inf
    wrong = difference(case, theirs["results"], tycho.prepare(case, case.n))
    for count, seconds in enumerate([TURN, TURN] + [LONGER_TURN] * RETRIES):
        if count >= 2 and theirs["time"] / ours >= SLOWEST:
            break
        if live:
            theirs["time"] = min(theirs["time"], turn(pytorch, seconds))
        ours = min(ours, turn(tycho, seconds))
    return verdict(theirs["time"], ours, wrong)


def compare_again(case, tycho, pytorch):
    """Likewise, for the pair of neighbouring turns whose ratio is the median."""
    sides = [pytorch, tycho]
    for side in sides:
        side.prepare(case, case.n)
    pairs = []
    for _ in range(PAIRS):
        times = {side: turn(side, TURN) for side in sides}
        pairs.append((times[pytorch] / times[tycho], times[pytorch], times[tycho]))
        sides.reverse()
    return verdict(*statistics.median_low(pairs)[1:])


def alone(case, n, threads, cold):
    """Time and peak resident bytes in a new process, where no cached block hides what the case needs."""
    with Tycho(threads) as tycho:
        tycho.peak_bytes()
        tycho.prepare(case, n)
        peak = max(tycho.peak_bytes(), MEMORY_FLOOR)
        return tycho.cold_time() if cold else tycho.best_time(TURN), peak


def scatter_penalty(small_bytes, large_bytes, threads):
    """How much dearer a byte is at the larger footprint for a gather, which finds less of it again in the caches."""
    probe = Case("gather", 0, "a = values(n); i = positions(n, n)", "a.index_select(D0, i)")
    small, large = (alone(probe, size // 16, threads, True)[0] / size for size in (small_bytes, large_bytes))
    return max(1, large / small)


def grow(case, threads):
    """Returns the case's line, and its flag if it has one."""
    larger = case.n
    while case.work_at(larger) < 10 * case.work_at(case.n):
        if larger > 1000 * case.n:
            raise Failure(f"the work {case.work} does not grow with n")
        larger += max(1, case.n // 8) * 2 if case.n > 16 else 1  # an odd size stays odd
    work = case.work_at(larger) / case.work_at(case.n)
    (small, small_bytes), (large, large_bytes) = (alone(case, n, threads, False) for n in (case.n, larger))
    slower, bigger = large / small / work, large_bytes / small_bytes / work
    line = f"{small * 1e6:10.1f} {large * 1e6:10.1f} {large_bytes / 2**20:8.0f} {slower:9.2f} {bigger:11.2f}"
    grows = slower > GROWTH_MARGIN
    if grows:  # perhaps only the smaller size fits the caches, so both now start with empty ones
        small = large = math.inf
        limit = COLD_MARGIN * (scatter_penalty(small_bytes, large_bytes, threads) if case.scattered else 1)
        for _ in range(RETRIES):
            small = min(small, alone(case, case.n, threads, True)[0])
            large = min(large, alone(case, larger, threads, True)[0])
            grows = large / small / work > limit
            if not grows:
                break
        line += f" {large / small / work:7.2f}"
    flag = "  TIME GROWS" * grows + "  MEMORY GROWS" * (bigger > GROWTH_MARGIN)
    return line + flag, flag


def report(cases, heading, measure, measure_again=None):
    width = max(len(case.name) for case in cases)

    def flag_of(case, method):
        try:
            line, flag = method(case)
        except Failure as failure:
            line = flag = f"  FAILED: {failure}"
        print(case.name.ljust(width), line, flush=True)
        return flag

    print(" " * width, heading)
    flags = [flag_of(case, measure) for case in cases]
    if SLOW in flags:
        print("Timed again:")
        flags = [flag_of(case, measure_again) if flag == SLOW else flag for case, flag in zip(cases, flags)]
    flagged = [case.name for case, flag in zip(cases, flags) if flag]
    print(f"{len(flagged)} of {len(cases)} cases flagged", *flagged, sep="\n  ")
    return 1 if flagged else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    cases = read_cases(options.patterns)
    if not cases:
        parser.error("no case matches")
    if options.list:
        for case in cases:
            print(f"-- {case.name}", f"n = {case.n}", *case.lua(), sep="\n")
        return 0
    if options.growth:
        heading = "   us at n   us, 10x  MiB, 10x time/work memory/work    cold"
        return report(cases, heading, lambda case: grow(case, options.threads))

    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    pytorch = PyTorch(options.threads)

    def measure(case):
        outcome = compare(case, tycho, pytorch, kept)
        if options.keep:
            options.keep.write_text(json.dumps(kept))
        return outcome

    with Tycho(options.threads) as tycho:
        heading = "PyTorch us   Tycho us    ratio"
        return report(cases, heading, measure, lambda case: compare_again(case, tycho, pytorch))


if __name__ == "__main__":
    sys.exit(main())
