"""Elementwise ops, by size, layout, dtype and formula."""

for n in 7, 1001, 30001, 300001, 3000001:
    case(f"add {n}", n, "a = values(n); b = values(n)", "a + b")
    case(f"add_ {n}", n, "a = values(n); b = values(n)", "a.add_(b, alpha=0.5)")

for name, a, b in [
    ("transposed", "values(n, 777).t()", "values(777, n)"),
    ("both transposed", "values(n, 777).t()", "values(n, 777).t()"),
    ("every other", "values(n, 1554)[:, ::2]", "values(n, 777)"),
    ("sliced rows", "values(n, 801)[:, 3:780]", "values(n, 777)"),
    ("sliced short rows", "values(n * 100, 8)[:, 1:6]", "values(n * 100, 5)"),
    ("row", "values(n, 777)", "values(777)"),
    ("column", "values(n, 777)", "values(n, 1)"),
    ("outer", "values(n, 1)", "values(777)"),
    ("row of 3", "values(n * 200, 3)", "values(3)"),
    ("column by 3", "values(n * 200, 3)", "values(n * 200, 1)"),
    ("row of 17", "values(n * 40, 17)", "values(17)"),
    ("channels", "values(n // 8, 129, 7, 7)", "values(129, 1, 1)"),
    ("channels last", "values(n // 8, 15, 15, 33).permute(D0, D3, D1, D2)", "values(33, 1, 1)"),
    ("channels last and first", "values(n // 8, 15, 15, 33).permute(D0, D3, D1, D2)", "values(n // 8, 33, 15, 15)"),
    ("pairs of points", "values(n, 1, 3)", "values(255, 3)"),
    ("float64 with float32", "values(n, 777, dtype=torch.float64)", "values(n, 777)"),
    ("float32 with bfloat16", "values(n, 777)", "values(n, 777, dtype=torch.bfloat16)"),
    ("float32 with int64", "values(n, 777)", "values(n, 777, dtype=torch.int64)"),
    ("float32 with bool", "values(n, 777)", "values(n, 777, dtype=torch.bool)"),
    ("bfloat16 row", "values(n, 777, dtype=torch.bfloat16)", "values(777, dtype=torch.bfloat16)"),
    ("bfloat16 transposed", "values(n, 777, dtype=torch.bfloat16).t()", "values(777, n, dtype=torch.bfloat16)"),
]:
    case(f"mul {name}", 701, f"a = {a}; b = {b}", "a * b")

SIMPLE = ["a + b", "a * 3", "a < b", "torch.maximum(a, b)", "a.abs()"]
for dtype, formulas in {
    "float32": SIMPLE[1:] + [
        "a / b", "a // b", "a % b", "a.fmod(b)", "a ** 2", "a ** 3", "b ** 1.7", "b ** a", "2 ** a", "a.exp()",
        "a.expm1()", "b.log()", "b.log1p()", "b.log2()", "b.sqrt()", "b.rsqrt()", "b.reciprocal()", "a.sin()",
        "a.tan()", "a.asin()", "a.atan()", "a.atan2(b)", "a.sinh()", "a.tanh()", "a.erf()", "a.erfc()",
        "a.erfinv()", "b.lgamma()", "b.digamma()", "a.sigmoid()", "a.round()", "a.floor()", "a.sign()", "a.isnan()",
        "a.isfinite()", "a.nan_to_num()", "a.clamp(-0.5, 0.5)", "a.lerp(b, 0.3)", "a.addcmul(a, b)",
        "a.logaddexp(b)", "a.xlogy(b)", "a.isclose(b)", "a.relu()", "F.gelu(a)", "F.gelu(a, approximate='tanh')",
        "F.silu(a)", "F.mish(a)", "F.elu(a)", "F.softplus(a)", "F.leaky_relu(a)", "F.logsigmoid(a)"],
    "float64": SIMPLE + ["a / b", "b ** 1.7", "a.exp()", "b.log()", "a.sin()", "a.tanh()", "a.erf()", "F.gelu(a)"],
    "bfloat16": SIMPLE + ["a.exp()", "a.relu()", "F.gelu(a)", "F.silu(a)"],
    "float16": SIMPLE + ["a.sigmoid()", "a.relu()"],
    "int64": SIMPLE + ["a // b", "a % 7", "a & b", "a >> 2", "a / b"],
    "int32": SIMPLE + ["a // 7", "a ** 2"],
    "int16": SIMPLE,
    "int8": SIMPLE,
    "uint8": SIMPLE[:4] + ["a / 255"],
}.items():
    for formula in formulas:
        case(f"{dtype} {formula}", 300001,
             f"a = values(n, dtype=torch.{dtype}); b = values(n, dtype=torch.{dtype}) + 2", formula)

for formula in "a & b", "~a", "a.logical_xor(b)", "a == b":
    case(f"bool {formula}", 1000001, "a = values(n, dtype=torch.bool); b = values(n, dtype=torch.bool)", formula)

case("exp transposed", 701, "a = values(n, 777).t()", "a.exp()")
case("exp of every third", 701, "a = values(n, 777, 3)[..., 0]", "a.exp()")
case("exp of short rows", 70001, "a = values(n, 8)[:, :5]", "a.exp()")
for formula in "a * b", "a / b", "a.tanh() + b", "F.gelu(a) * b", "a.relu() - b":
    case(f"gradients of {formula}", 701, "a = values(n, 777).requires_grad_(); b = (values(777) + 2).requires_grad_()",
         f"gradients({formula}, [a, b])")
