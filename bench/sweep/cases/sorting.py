"""Sorting, order statistics, searching and counting."""

ORDERS = {
    "random": "{}",
    "sorted": "({}.abs() + 0.5).cumsum(-1)",
    "reversed": "-({}.abs() + 0.5).cumsum(-1)",
    "equal": "{} * 0 + 1",
}
N_LOG_N = "n * log(n)"

for order, form in ORDERS.items():
    for shape, n, sizes in ("one line", 100003, "n"), ("rows of 999", 101, "n, 999"), ("rows of 45", 2001, "n, 45"):
        setup = "a = " + form.format(f"values({sizes})")
        case(f"sort, {order}, {shape}", n, setup, "a.sort(stable=True)", positions=True,
             work=N_LOG_N if sizes == "n" else "n", scattered=sizes == "n")
        case(f"topk, {order}, {shape}", n, setup, "first(a.topk(20))")
        case(f"median, {order}, {shape}", n, setup, "first(a.median(-1))")
        case(f"kthvalue, {order}, {shape}", n, setup, "first(a.kthvalue(a.size(-1) // 3))")

for dtype in "float64", "bfloat16", "int64", "uint8":
    line, rows = f"a = values(n, dtype=torch.{dtype})", f"a = values(n, 55, dtype=torch.{dtype})"
    case(f"{dtype} sort", 100003, line, "s, i = a.sort(stable=True); [s, i - D0]", work=N_LOG_N, scattered=True)
    case(f"{dtype} argsort of rows", 2001, rows, "a.argsort(descending=True, stable=True)", positions=True)
    case(f"{dtype} median of all", 2001, rows, "a.median()")
    case(f"{dtype} topk of rows", 2001, rows, "first(a.topk(5))")

case("sort of many integers", 300007, "a = positions(n, n)", "a.sort(stable=True)", positions=True, work=N_LOG_N,
     scattered=True)
case("sort of short rows", 20001, "a = values(n, 7)", "a.sort()", positions=True)
case("sort down columns", 301, "a = values(333, n)", "first(a.sort(D0))")
case("sort, tiny", 9, "a = values(n)", "a.sort()", positions=True, work=N_LOG_N)
case("topk of a vocabulary", 8, "a = values(n, 50257)", "first(a.topk(50))")
case("topk of experts", 20001, "a = values(n, 8)", "a.topk(2)", positions=True)
case("topk of a tenth", 300007, "a = values(n)", "first(a.topk(n // 10))", work=N_LOG_N)
case("topk down columns", 301, "a = values(777, n)", "first(a.topk(3, D0))")
case("topk, both ways", 301, "a = values(n, 777).requires_grad_()", "gradients(first(a.topk(9)), [a])")
case("median of windows", 20001, "a = values(n, 9)", "a.median(D1)", positions=True)
case("median down columns", 20001, "a = values(11, n)", "a.median(D0)", positions=True)
case("quantile", 100003, "a = values(n)", "a.quantile(0.3)", work=N_LOG_N)
case("quantiles of rows", 101, "a = values(n, 999); q = torch.linspace(0, 1, 5)", "a.quantile(q, D1)")

case("unique integers", 100003, "a = values(n, dtype=torch.int64)", "a.unique(return_counts=True)", work=N_LOG_N)
case("unique floats", 100003, "a = values(n)", "a.unique(return_inverse=True)", positions=True, work=N_LOG_N,
     scattered=True)
case("unique rows", 3001, "a = values(n, 3, dtype=torch.int64) // 10", "a.unique(dim=D0)", work=N_LOG_N)

for name, n, edges, wanted in [
    ("in one line", 50001, "n", "n"), ("among few", 200001, "11", "n"), ("in rows", 1001, "n, 65", "n, 129"),
    ("of three", 50001, "n", "3"),
]:
    case(f"searchsorted {name}", n, f"s = first(values({edges}).sort()); a = values({wanted})",
         "torch.searchsorted(s, a)", positions=True, work=N_LOG_N)
case("isin", 100003, "a = positions(99999, n); b = positions(99999, 999)", "torch.isin(a, b)")
case("isin among few", 200003, "a = positions(99, n); b = positions(99, 7)", "torch.isin(a, b)")
case("bincount", 500001, "a = positions(999, n)", "a.bincount()")
case("bincount with weights", 500001, "a = positions(999, n); w = values(n)", "a.bincount(w)")
case("histc", 500001, "a = values(n)", "a.histc(100)")
case("float64 histc in a range", 500001, "a = values(n, dtype=torch.float64)", "a.histc(100, -0.5, 0.5)")
