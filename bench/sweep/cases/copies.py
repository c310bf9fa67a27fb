"""Copies, conversions, fills, and the ops that only move elements."""

for n in 1001, 300001, 3000001:
    case(f"clone {n}", n, "a = values(n)", "a.clone()")
    case(f"zeros {n}", n, "", "torch.zeros(n)")

for source, target in [
    ("float32", "float64"), ("float64", "float32"), ("float32", "bfloat16"), ("bfloat16", "float32"),
    ("float32", "float16"), ("float16", "float32"), ("float16", "bfloat16"), ("float64", "bfloat16"),
    ("uint8", "float32"), ("int64", "float32"), ("int64", "int32"), ("bool", "float32"), ("bool", "int64"),
    ("float32", "int64"), ("float32", "int32"), ("float32", "int8"), ("float32", "bool"),
]:
    scale = " * 100" if "float" in source else ""
    case(f"{source} to {target}", 500001, f"a = values(n, dtype=torch.{source}){scale}", f"a.to(torch.{target})")

for dtype in "float32", "float64", "bfloat16", "uint8":
    matrix = f"a = values(n, 777, dtype=torch.{dtype})"
    case(f"{dtype} transpose", 701, matrix, "a.t().contiguous()")
    case(f"{dtype} fill_", 701, matrix, "a.fill_(3)")
    case(f"{dtype} flip of columns", 701, matrix, "a.flip([D1])")
    case(f"{dtype} where", 701, f"{matrix}; b = a + 1; mask = values(n, 777, dtype=torch.bool)", "a.where(mask, b)")
    case(f"{dtype} HWC to CHW", 701, f"a = values(n, 255, 3, dtype=torch.{dtype})",
         "a.permute(D2, D0, D1).contiguous()")
    case(f"{dtype} CHW to HWC", 701, f"a = values(3, n, 255, dtype=torch.{dtype})",
         "a.permute(D1, D2, D0).contiguous()")

for name, run in {
    "every other": "a[:, ::2].contiguous()",
    "transpose and convert": "a.t().contiguous().double()",
    "expand": "a[:, :1].expand(n, 777).contiguous()",
    "fill_ of a slice": "a[:, 5:700].fill_(1)",
    "cat of rows": "torch.cat([a, b, a], D0)",
    "cat of columns": "torch.cat([a, b], D1)",
    "cat transposed": "torch.cat([a.t(), b.t()], D0)",
    "cat of mixed dtypes": "torch.cat([a, mask], D1)",
    "stack first": "torch.stack([a, b], D0)",
    "stack last": "torch.stack([a, b, a], -1)",
    "flip of rows": "a.flip([D0])",
    "flip of both": "a.flip([D0, D1])",
    "flip transposed": "a.t().flip([D0])",
    "roll": "a.roll([3, 5], [D0, D1])",
    "tile": "a.tile([2, 2])",
    "repeat_interleave": "a.repeat_interleave(2, D1)",
    "tril": "a.tril()",
    "where with a number": "torch.where(mask, a, 0.0)",
    "where by rows": "torch.where(mask[0], a, b)",
    "masked_fill": "a.masked_fill(mask, -9.0)",
    "masked_fill_ by rows": "a.masked_fill_(mask[0], -9.0)",
    "equal": "a.equal(a)",
}.items():
    case(name, 701, "a = values(n, 777); b = values(n, 777); mask = values(n, 777, dtype=torch.bool)", run)

for name, run in {
    "to channels last": "a.permute(D0, D2, D3, D1).contiguous()",
    "swap of middle dims": "a.transpose(D1, D2).contiguous()",
    "swap of last dims": "a.transpose(D2, D3).contiguous()",
    "reversed dims": "a.permute(D3, D2, D1, D0).contiguous()",
    "cat of channels": "torch.cat([a, a], D1)",
    "flip of images": "a.flip([D3])",
    "pixel_shuffle": "F.pixel_shuffle(a, 2)",
    **{f"pad {mode}": f"F.pad(a, [2, 2, 1, 3], mode='{mode}')"
       for mode in ("constant", "reflect", "replicate", "circular")},
}.items():
    case(name, 15, "a = values(n, 36, 31, 31)", run)

case("flip of 3 channels", 701, "a = values(n, 255, 3)", "a.flip([D2])")
case("cat of short rows", 70001, "a = values(n, 3); b = values(n, 4)", "torch.cat([a, b], D1)")
case("stack of many", 501, "rows = values(n, 65).unbind(D0)", "torch.stack(rows)")
case("cat of many columns", 101, "columns = values(n, 1001, 1).unbind(D0)", "torch.cat(columns, D1)")
case("arange", 500001, "", "torch.arange(n)")
case("arange of floats", 500001, "", "torch.arange(0, n, 1.0)")
case("linspace", 500001, "", "torch.linspace(0, 1, n)")
case("eye", 701, "", "torch.eye(n)", work="n**2")
