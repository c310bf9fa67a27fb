"""Prints samples/lib/unicode_ranges.lua: the classes of characters as the `tokenizers` package sees them."""
import itertools
import textwrap

from tokenizers import Regex, normalizers

CHARACTERS = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)


def ranges(pattern):
    others = normalizers.Replace(Regex(pattern), "").normalize_str(CHARACTERS)
    codes = sorted(map(ord, set(CHARACTERS) - set(others)))
    for _, run in itertools.groupby(enumerate(codes), lambda pair: pair[1] - pair[0]):
        first, *rest = (code for _, code in run)
        yield f"{first:X}-{rest[-1]:X}" if rest else f"{first:X}"


print("-- The code points of Unicode's letters, numbers and white space. Made by bench/parity/unicode_ranges.py.")
print("return {")
for name, pattern in {"letter": r"\p{L}", "number": r"\p{N}", "space": r"\s"}.items():
    lines = textwrap.fill(" ".join(ranges(pattern)), 120, break_on_hyphens=False)
    print(f"  {name} = [[\n{lines}\n]],")
print("}")
