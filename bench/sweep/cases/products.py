"""Matrix products of every shape and layout."""


def operand(rows, columns, turned, dtype, batch=""):
    if turned:
        return f"values({batch}{columns}, {rows}, dtype=torch.{dtype}).mT"
    return f"values({batch}{rows}, {columns}, dtype=torch.{dtype})"


def product(name, size, m, n, k, layouts=("NN", "NT", "TN"), dtype="float32", batch=""):
    """One of m, n, k and the batch is "n", which is `size`. A layout has a T for each operand that is transposed."""
    for layout in layouts:
        a, b = (operand(*sizes, letter == "T", dtype, batch) for sizes, letter in zip([(m, k), (k, n)], layout))
        case(f"{dtype} {name} {layout}", size, f"a = {a}; b = {b}", "a @ b")


product("odd and small", 37, "n", 41, 43, ["NN", "NT", "TN", "TT"])
product("odd", 301, "n", 333, 257, ["NN", "NT", "TN", "TT"])
product("large", 701, "n", 703, 705, ["NN", "TT"])
product("tall with few columns", 20001, "n", 3, 67)
product("tall with short sums", 20001, "n", 67, 3)
product("points", 100001, "n", 3, 3)
product("long sums", 50001, 13, 17, "n")
product("long sums of few", 200001, 3, 3, "n")
product("rank one", 701, "n", 703, 1, ["NN"])
for rows in 1, 2, 5, 16, 33:
    product(f"{rows} rows", 1501, rows, "n", 1001, ["NN", "NT"])
for columns in 1, 4, 11:
    product(f"{columns} columns", 1501, "n", columns, 1001, ["NN", "TN"])
for side, count in (2, 20001), (3, 20001), (4, 10001), (8, 3001), (17, 501), (65, 33):
    product(f"batch of {side} by {side}", count, side, side, side, ["NN", "NT"], batch="n, ")
product("batch of dots", 10001, 1, 1, 33, ["NN"], batch="n, ")
product("batch of matrices by vectors", 10001, 3, 1, 3, ["NN"], batch="n, ")
product("batch of rows", 49, 1, 301, 64, ["NN", "NT"], batch="n, ")
product("batch of outer products", 301, 33, 35, 1, ["NN"], batch="n, ")

for dtype in "float64", "bfloat16", "float16":
    product("odd", 151, "n", 133, 157, ["NN", "NT"], dtype)
    product("1 row", 1501, 1, "n", 1001, ["NN", "NT"], dtype)
    product("4 rows", 501, 4, "n", 1001, ["NT"], dtype)
    product("batch of 4 by 4", 3001, 4, 4, 4, ["NN"], dtype, "n, ")
product("large", 601, "n", 603, 605, ["NN"], "float64")
product("odd", 101, "n", 103, 105, ["NN"], "int64")

for dtype in "float32", "float64", "bfloat16", "float16":
    vectors = f"a = values(n, dtype=torch.{dtype}); b = values(n, dtype=torch.{dtype})"
    case(f"{dtype} dot", 500001, vectors, "a.dot(b)", tolerance=5e-2 if "16" in dtype else 0)
case("dot of strided vectors", 200001, "a = values(n, 2)[:, 0]; b = values(n, 3)[:, 1]", "a.dot(b)")
case("outer", 701, "a = values(n); b = values(703)", "a.outer(b)")
case("mv", 301, "a = values(n, 203); b = values(203)", "a.mv(b)")
case("every other column", 301, "a = values(n, 514)[:, ::2]; b = values(257, 666)[:, ::2]", "a @ b")
case("broadcast left", 33, "a = values(65, 67); b = values(n, 67, 69)", "a @ b")
case("broadcast right", 33, "a = values(n, 65, 67); b = values(67, 69)", "a @ b")
case("addmm with a column", 301, "a = values(n, 57); b = values(57, 333); c = values(n, 1)", "c.addmm(a, b)")
case("baddbmm", 33, "a = values(n, 65, 33); b = values(n, 33, 69); c = values(n, 65, 69)", "c.baddbmm(a, b, beta=0.5)")
for rows in 3, 257:
    case(f"linear of {rows} rows, both ways", rows,
         "x = values(n, 701).requires_grad_(); layer = filled(nn.Linear(701, 503))",
         "gradients(layer(x), [x, layer.weight, layer.bias])")
