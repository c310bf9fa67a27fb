"""Reductions, by size, layout, dtype and kind."""

for n in 1001, 30001, 300001, 3000001:
    case(f"sum {n}", n, "a = values(n) + 1", "a.sum()")

for layout, (a, dims) in {
    "rows": ("values(n, 777)", "D1"),
    "columns": ("values(n, 777)", "D0"),
    "rows of 3": ("values(n * 200, 3)", "D1"),
    "3 columns": ("values(n * 200, 3)", "D0"),
    "rows of 17": ("values(n * 40, 17)", "D1"),
    "3 rows": ("values(3, n * 200)", "D1"),
    "columns of 3": ("values(3, n * 200)", "D0"),
    "middle": ("values(n, 25, 31)", "D1"),
    "every other": ("values(n, 1554)[:, ::2]", "D1"),
    "channels": ("values(n // 8, 129, 7, 7)", "[D0, D2, D3]"),
    "channels last": ("values(n // 8, 15, 15, 33).permute(D0, D3, D1, D2)", "[D2, D3]"),
    "sliced": ("values(n * 40, 24)[:, 2:19]", "[D0, D1]"),
    "expanded": ("values(n, 1).expand(n, 777)", "D0"),
}.items():
    for op in ["sum", "amax", "var"] + ["argmax"] * ("[" not in dims):
        case(f"{op} of {layout}", 701, f"a = {a}", f"a.{op}({dims})", positions=True)

for dtype, ops in {
    "float32": ["mean", "nansum", "nanmean", "prod", "min", "std", "logsumexp", "count_nonzero", "any"],
    "float64": ["sum", "max", "var"],
    "bfloat16": ["sum", "amax", "var"],
    "float16": ["sum", "amax"],
    "int64": ["sum", "amax"],
    "int32": ["sum", "argmax"],
    "uint8": ["sum", "amax"],
    "bool": ["sum", "all"],
}.items():
    for op in ops:
        a = f"a = values(n, 777, dtype=torch.{dtype})" + " / 64 + 1" * (op in ("prod", "sum") and "float" in dtype)
        whole = "a.logsumexp([D0, D1])" if op == "logsumexp" else f"a.{op}()"
        for part, run in ("all", whole), ("rows", f"a.{op}(D1)"), ("columns", f"a.{op}(D0)"):
            if (dtype, op, part) != ("float16", "sum", "all"):  # it would overflow
                case(f"{dtype} {op} of {part}", 701, a, run, positions=op in ("min", "max", "argmax"))

for dtype in "int32", "bfloat16":
    case(f"{dtype} amax of 3 columns", 140001, f"a = values(n, 3, dtype=torch.{dtype})", "a.amax(D0)")
case("float16 sum of all", 701, "a = values(n, 777, dtype=torch.float16)", "a.sum()")
for name, order in {"1": "1", "2": "2", "3": "3", "inf": "1e300 * 1e300"}.items():
    for part, dim in ("rows", "D1"), ("columns", "D0"):
        case(f"{name}-norm of {part}", 701, "a = values(n, 777)", f"torch.linalg.vector_norm(a, {order}, {dim})")
case("aminmax", 701, "a = values(n, 777)", "a.aminmax()")
case("var_mean", 701, "a = values(n, 777)", "torch.var_mean(a, D1)")
case("sum in float64", 701, "a = values(n, 777)", "a.sum(D1, dtype=torch.float64)")

for layout, b in {"one layout": "values(n, 777)", "mixed layouts": "values(777, n).t()"}.items():
    for part, dim in ("all", ""), ("rows", "-1"), ("columns", "-2"):
        case(f"fused sum of {part}, {layout}", 701, f"a = values(n, 777); b = {b}", f"(a - b).square().sum({dim})",
             lua_run=f"f = f or tycho.fuse(function(x, y) return (x - y):square():sum({dim}) end) return f(a, b)")
