"""Running sums, products and extremes."""

SHAPES = {
    "of one line": (300007, "values(n)", "D0"),
    "of rows": (401, "values(n, 777)", "D1"),
    "of short rows": (60001, "values(n, 5)", "D1"),
    "down columns": (401, "values(n, 777)", "D0"),
    "down three columns": (100003, "values(n, 3)", "D0"),
    "transposed": (401, "values(n, 777).t()", "D0"),
}

for name, (n, values, dim) in SHAPES.items():
    case(f"cumsum {name}", n, f"a = {values}", f"a.cumsum({dim})")
    case(f"cumprod {name}", n, f"a = {values} * 0.001 + 1", f"a.cumprod({dim})")
    case(f"cummax {name}", n, f"a = {values}", f"a.cummax({dim})", positions=True)
    case(f"logcumsumexp {name}", n // 5, f"a = {values}", f"a.logcumsumexp({dim})")

for dtype in "float64", "bfloat16", "int64", "int32", "bool":
    rows = f"a = values(n, 777, dtype=torch.{dtype})"
    case(f"{dtype} cumsum", 401, rows, "a.cumsum(D1)")
    case(f"{dtype} cummin", 401, rows, "first(a.cummin(D1))")

for op in "cumsum", "cumprod", "cummax", "logcumsumexp":
    result = "first(a.cummax(D1))" if op == "cummax" else f"a.{op}(D1)"
    case(f"{op}, both ways", 101, "a = (values(n, 777) * 0.01 + 1).requires_grad_()", f"gradients({result}, [a])")
    case(f"{op}, tiny", 3, "a = values(n, 7)", result)
