"""Factorisations, solvers, contractions and distances."""

# Results whose signs are open are compared by their sizes.
FACTORS = {
    "cholesky": "torch.linalg.cholesky(p)",
    "solve": "torch.linalg.solve(p, b)",
    "solve_triangular": "torch.linalg.solve_triangular(p, b, upper=True)",
    "cholesky_solve": "torch.cholesky_solve(b, p)",
    "inv": "torch.linalg.inv(p)",
    "slogdet": "torch.linalg.slogdet(p)",
    "qr": "first(torch.linalg.qr(p)).abs()",
    "eigh": "first(torch.linalg.eigh(p))",
    "eigvalsh": "torch.linalg.eigvalsh(p)",
    "svd": "u, s, v = torch.linalg.svd(p); s",
    "svdvals": "torch.linalg.svdvals(p)",
    "pinv": "torch.linalg.pinv(p)",
    "lstsq": "first(torch.linalg.lstsq(p, b))",
}


def systems(batch, size, dtype="float32"):
    """Positive-definite matrices `p`, and right-hand sides `b`."""
    a, b = (f"values({batch}{size}, {columns}, dtype=torch.{dtype})" for columns in (size, 3))
    return f"a = {a}; p = a @ a.mT / {size} + torch.eye({size}); b = {b}"


for name, run in FACTORS.items():
    iterates = name in ("eigh", "eigvalsh", "svd", "svdvals", "pinv")
    work = "n**2" if name in ("solve_triangular", "cholesky_solve") else "n**3"
    case(name, 201 if iterates else 401, systems("", "n"), run, work=work)
    case(f"float64 {name}", 151 if iterates else 301, systems("", "n", "float64"), run, work=work)
    case(f"{name}, tiny", 4, systems("", "n"), run, work=work)
    case(f"{name} of many 4 by 4", 501 if iterates else 3001, systems("n, ", 4), run)
    case(f"{name} of many 21 by 21", 31 if iterates else 101, systems("n, ", 21), run)

for name in "cholesky", "solve", "inv", "eigh", "lstsq":
    case(f"{name}, both ways", 151, systems("", "n") + "; p.requires_grad_()", f"gradients({FACTORS[name]}, [p])",
         work="n**3")
case("det of many 3 by 3", 5001, "a = values(n, 3, 3)", "torch.linalg.det(a)")
case("det, tiny", 3, "a = values(n, n)", "torch.linalg.det(a)", work="n**3")
case("solve for many", 301, systems("", "n"), "torch.linalg.solve(p, a)", work="n**3")
case("solve_triangular for many", 301, systems("", "n"), "torch.linalg.solve_triangular(p, a, upper=False)",
     work="n**3")
case("qr of a tall matrix", 3001, "a = values(n, 45)", "first(torch.linalg.qr(a)).abs()")
case("svd of a tall matrix", 3001, "a = values(n, 45)", "u, s, v = torch.linalg.svd(a, False); s")
for name, n, sizes in ("tall", 1001, "n, 101"), ("thin", 20001, "n, 5"), ("wide", 1001, "101, n"):
    case(f"lstsq of a {name} matrix", n, f"a = values({sizes}); b = values(a.size(D0), 3)",
         "first(torch.linalg.lstsq(a, b))")
case("lstsq of deficient rank", 501, "a = values(n, 33).tile([1, 2]); b = values(n, 3)",
     "first(torch.linalg.lstsq(a, b, driver='gelsd'))")
case("matrix_power", 151, "a = values(n, n) / 7", "torch.linalg.matrix_power(a, 5)", work="n**3")
case("cross", 50001, "a = values(n, 3); b = values(n, 3)", "torch.linalg.cross(a, b)")
case("cross, tiny", 2, "a = values(n, 3); b = values(n, 3)", "torch.linalg.cross(a, b)")
case("kron", 21, "a = values(n, 33); b = values(31, 29)", "torch.kron(a, b)")
case("tensordot, tiny", 3, "a = values(n, 4, 5); b = values(4, 5, 2)", "torch.tensordot(a, b)")

for name, n, equation, shapes in [
    ("product, tiny", 4, "ij,jk->ik", ["n, 5", "5, 3"]),
    ("scores, tiny", 2, "bhid,bhjd->bhij", ["n, 3, 4, 5", "n, 3, 6, 5"]),
    ("chain, tiny", 4, "ij,jk,kl->il", ["n, 5", "5, 3", "3, 4"]),
    ("trace, tiny", 5, "bii", ["n, 5, 5"]),
    ("ellipsis, tiny", 2, "...ij,...j->...i", ["n, 4, 5", "n, 5"]),
    ("scores", 4, "bihd,bjhd->bhij", ["n, 129, 8, 33", "n, 129, 8, 33"]),
    ("dots of rows", 5001, "ij,ij->i", ["n, 65", "n, 65"]),
    ("outer products", 101, "bi,bj->bij", ["n, 65", "n, 67"]),
    ("many small products", 5001, "bij,bj->bi", ["n, 3, 3", "n, 3"]),
    ("bilinear", 201, "bi,oij,bj->bo", ["n, 33", "17, 33, 35", "n, 35"]),
]:
    names = "abc"[:len(shapes)]
    case(f"einsum: {name}", n, "; ".join(f"{x} = values({shape})" for x, shape in zip(names, shapes)),
         f"torch.einsum('{equation}', {', '.join(names)})")

for columns in 3, 65:
    for p, text in (2, "2"), (1, "1"), (3, "3"), ("inf", "1e300 * 1e300"):
        points = f"a = values(n, {columns}); b = values(333, {columns})"
        n = 501 if p == 2 or columns == 3 and p != 3 else 51
        case(f"cdist {p} in {columns} dims", n, points, f"torch.cdist(a, b, {text})")
        case(f"cdist {p} in {columns} dims, both ways", n, points + "; a.requires_grad_(); b.requires_grad_()",
             f"gradients(torch.cdist(a, b, {text}), [a, b])")
case("float64 cdist to itself", 301, "a = values(n, 129, dtype=torch.float64)", "torch.cdist(a, a)", work="n**2",
     tolerance=1e-6)
case("cdist in 513 dims, both ways", 301, "a = values(n, 513).requires_grad_(); b = values(333, 513)",
     "gradients(torch.cdist(a, b), [a])")
case("cdist within a far cluster", 301, "a = values(n, 65).double() + 1000; b = values(333, 65).double() + 1000",
     "torch.cdist(a, b)", tolerance=1e-6)
case("cdist of many small sets", 301, "a = values(n, 21, 3); b = values(n, 19, 3)", "torch.cdist(a, b)")
case("cdist, tiny", 5, "a = values(n, 3); b = values(4, 3)", "torch.cdist(a, b)")
