"""Reading and writing by positions and masks, and the gradients of both."""

SQUARE = "a = values(n, 777{0}); i = positions(777, n, 777)"
for dtype in "float32", "float64", "bfloat16", "int64":
    square = SQUARE.format(f", dtype=torch.{dtype}")
    rows = f"a = values(n, 129, dtype=torch.{dtype}); i = positions(n, n)"
    case(f"{dtype} gather", 701, square, "a.gather(D1, i)")
    case(f"{dtype} scatter_add", 701, square, "a.scatter_add(D1, i, a)")
    case(f"{dtype} index_select of rows", 5001, rows, "a.index_select(D0, i)", scattered=True)
    case(f"{dtype} index_add of rows", 5001, rows, "a.index_add(D0, i, a)", scattered=True)

for name, run in {
    "gather, transposed": "a.t().gather(D0, i.t())",
    "scatter": "a.scatter(D1, i, a)",
    "scatter of a number": "a.scatter(D1, i, 1.5)",
    "scatter_reduce amax": "a.scatter_reduce(D1, i, a, 'amax')",
    "scatter_reduce prod": "a.scatter_reduce(D1, i, a, 'prod')",
    "scatter_reduce mean": "a.scatter_reduce(D1, i, a, 'mean', include_self=False)",
    "take_along_dim": "a.take_along_dim(i, D1)",
    "index_select of columns": "a.index_select(D1, i[0])",
    "index_select, transposed": "a.t().index_select(D0, i[0])",
    "index_add of columns": "a.index_add(D1, i[0], a)",
    "index_fill of columns": "a.index_fill(D1, i[0], 0)",
    "subscript of columns": "a[:, i[0]]",
}.items():
    case(name, 701, SQUARE.format(""), run)

for name, run in {
    "gather": "a.gather(D1, i)",
    "scatter_add": "a.scatter_add(D1, i, a)",
    "scatter_reduce amax": "a.scatter_reduce(D1, i, a * 2, 'amax')",
    "index_select of columns": "a.index_select(D1, i[0])",
}.items():
    case(f"{name}, both ways", 301, SQUARE.format("") + "; a.requires_grad_()", f"gradients({run}, [a])")
case("scatter, both ways", 301, "a = values(n, 777).requires_grad_(); i = a.argsort()",
     "gradients(a.scatter(D1, i, a), [a])")
case("index_copy, both ways", 5001, "a = values(n, 129).requires_grad_(); i = torch.arange(D0, D0 + n).flip([D0])",
     "gradients(a.index_copy(D0, i, a), [a])")

case("gather down columns", 5001, "a = values(n, 55); i = positions(n, n, 55)", "a.gather(D0, i)", scattered=True)
case("gather from short rows", 100001, "a = values(n, 5); i = positions(5, n, 3)", "a.gather(D1, i)")
case("gather of labels", 5001, "a = values(n, 100); i = positions(100, n, 1)", "a.gather(D1, i)", scattered=True)
case("gather, tiny", 7, "a = values(n, 9); i = positions(9, n, 9)", "a.gather(D1, i)")
case("scatter_add down columns", 5001, "a = values(n, 55); i = positions(n, n, 55)", "a.scatter_add(D0, i, a)",
     scattered=True)
case("scatter_add into bins", 500001, "a = values(n); i = positions(999, n)", "torch.zeros(999).scatter_add_(D0, i, a)")
for reduce in "sum", "amax", "mean":
    case(f"scatter_reduce {reduce} of rows", 20001, "a = values(n, 32); i = positions(n, n, 1).expand(n, 32)",
         f"a.scatter_reduce(D0, i, a, '{reduce}')", scattered=True)
case("index_select of short rows", 100001, "a = values(n, 3); i = positions(n, n)", "a.index_select(D0, i)",
     scattered=True)
case("index_copy of rows", 5001, "a = values(n, 129); i = values(n).argsort()", "a.index_copy(D0, i, a)",
     scattered=True)

PAIRS = "a = values(n, 777); i = positions(n, n * 300); j = positions(777, n * 300); v = values(n * 300)"
case("subscript of a vector", 300001, "a = values(n); i = positions(n, n)", "a[i]", scattered=True)
case("subscript by int32", 300001, "a = values(n); i = positions(n, n).int()", "a[i]", scattered=True)
case("subscript of rows, both ways", 5001, "a = values(n, 129).requires_grad_(); i = positions(n, n)",
     "gradients(a[i], [a])", scattered=True)
case("subscript by pairs", 701, PAIRS, "a[i, j]", scattered=True)
case("subscript, tiny", 7, "a = values(n, 9); i = positions(n, 3)", "a[i, 2:5]")
case("index_put, adding", 701, PAIRS, "a.index_put([i, j], v, True)", scattered=True)
case("index_put of a number", 701, PAIRS, "a[i, j] = 2; a", scattered=True)
case("take", 701, "a = values(n, 777); i = positions(n * 777, n * 300)", "a.take(i)", scattered=True)
case("take of a few, transposed", 701, "a = values(n, 777).t(); i = positions(n * 777, n)", "a.take(i)", scattered=True)

for name, level in ("dense", 0), ("sparse", 0.998):
    mask = f"a = values(n, 777); mask = values(n, 777) > {level}"
    case(f"{name} mask", 701, mask, "a[mask]")
    case(f"{name} mask, assigned", 701, mask, "a[mask] = 2; a")
    case(f"{name} mask, both ways", 701, mask + "; a.requires_grad_()", "gradients(a[mask], [a])")
    case(f"{name} masked_select, transposed", 701, mask, "a.t().masked_select(mask.t())")
    case(f"{name} masked_scatter", 701, mask, "a.masked_scatter(mask, a)")
    case(f"{name} nonzero", 701, mask, "mask.nonzero()", positions=True)
    case(f"{name} nonzero in 4 dims", 51, f"a = values(n, 33, 99, 3).sub({level}).relu()", "a.nonzero()",
         positions=True)
case("mask of rows", 5001, "a = values(n, 129); mask = values(n) > 0", "a[mask]")

case("one_hot", 5001, "i = positions(101, n)", "F.one_hot(i, 101)")
case("repeat_interleave", 701, "a = values(n, 333)", "a.repeat_interleave(3, D1)")
for name, n, scale in ("few", 100001, "// 20"), ("many", 501, "* 20"):
    case(f"repeat_interleave {name} times", n, f"a = values(n); r = values(n, dtype=torch.int64) {scale}",
         "a.repeat_interleave(r)")
