"""Norms, softmax, losses, dropout, attention, recurrent layers, embeddings and optimisers."""

DTYPES = "float32", "float64", "bfloat16"


def both_ways(name, n, setup, run, inputs="[x]", **options):
    """The forward pass alone, and with the gradients of `inputs`. `setup` makes `x`, and `g` like the result."""
    case(name, n, setup, run, **options)
    case(f"{name}, both ways", n, f"{setup}; x.requires_grad_()", f"gradients({run}, {inputs}, g)", **options)


def operands(shape, dtype):
    return f"x = values({shape}, dtype=torch.{dtype}); g = values({shape}, dtype=torch.{dtype})"


for name, (n, shape, layer, dtypes) in {
    "layer norm": (501, "n, 777", "LayerNorm(777)", DTYPES),
    "layer norm of 8": (30001, "n, 8", "LayerNorm(8)", DTYPES),
    "layer norm of 67": (3001, "n, 67", "LayerNorm(67)", DTYPES[:1]),
    "rms norm": (501, "n, 777", "RMSNorm(777)", DTYPES[:1]),
    "group norm": (9, "n, 64, 27, 27", "GroupNorm(8, 64)", DTYPES),
    "group norm of 3x3": (301, "n, 64, 3, 3", "GroupNorm(32, 64)", DTYPES[:1]),
    "instance norm": (9, "n, 64, 27, 27", "InstanceNorm2d(64, affine=True)", DTYPES[:1]),
    "batch norm of rows": (1001, "n, 301", "BatchNorm1d(301)", DTYPES),
    "batch norm of rows of 8": (30001, "n, 8", "BatchNorm1d(8)", DTYPES[:1]),
    "batch norm of few rows": (32, "n, 4001", "BatchNorm1d(4001)", DTYPES[:1]),
    "batch norm of images": (9, "n, 64, 27, 27", "BatchNorm2d(64)", DTYPES),
    "batch norm of 7x7": (17, "n, 512, 7, 7", "BatchNorm2d(512)", DTYPES[:1]),
    "batch norm of 4x4": (65, "n, 256, 4, 4", "BatchNorm2d(256)", DTYPES[:1]),
    "batch norm in evaluation": (9, "n, 64, 27, 27", "BatchNorm2d(64).eval()", DTYPES),
    "batch norm of 7x7 in evaluation": (3, "n, 512, 7, 7", "BatchNorm2d(512).eval()", DTYPES[:1]),
}.items():
    for dtype in dtypes:
        both_ways(f"{name} in {dtype}", n, f"{operands(shape, dtype)}; layer = filled(nn.{layer}).to(torch.{dtype})",
                  "layer(x)", "[x, layer.weight]")

both_ways("batch norm of channels last", 9, "x = values(n, 27, 27, 64).permute(D0, D3, D1, D2); g = x * 2 + x * x; "
          "layer = filled(nn.BatchNorm2d(64))", "layer(x)", "[x, layer.weight]")

for name, (n, shape, dim, dtypes) in {
    "rows": (501, "n, 777", "D1", DTYPES),
    "rows of 10": (20001, "n, 10", "D1", DTYPES[:1]),
    "rows of 37": (5001, "n, 37", "D1", DTYPES[:1]),
    "one row": (200001, "n", "D0", DTYPES[:1]),
    "columns": (777, "501, n", "D0", DTYPES),
    "3 columns": (50001, "n, 3", "D0", DTYPES[:1]),
    "channels": (9, "n, 21, 45, 45", "D1", DTYPES[:1]),
    "the middle before 2": (1001, "n, 101, 2", "D1", DTYPES[:1]),
}.items():
    for dtype in dtypes:
        both_ways(f"softmax of {name} in {dtype}", n, operands(shape, dtype), f"x.softmax({dim})")

for dtype in DTYPES:
    scalar = f"g = values(1, dtype=torch.{dtype})[0]"
    both_ways(f"cross entropy in {dtype}", 301, f"x = values(n, 1001, dtype=torch.{dtype}); "
              f"y = positions(1001, n); {scalar}", "F.cross_entropy(x, y)")
    for loss in "mse_loss", "binary_cross_entropy_with_logits":
        both_ways(f"{loss} in {dtype}", 300001, f"{operands('n', dtype)}; y = g.abs(); {scalar}", f"F.{loss}(x, y)")
    both_ways(f"dropout in {dtype}", 300001, operands("n", dtype), "F.dropout(x, 0.3)", check=False)
    both_ways(f"gelu in {dtype}", 300001, operands("n", dtype), "F.gelu(x)")
    both_ways(f"embedding in {dtype}", 3001, f"x = values(2001, 129, dtype=torch.{dtype}); i = positions(2001, n); "
              f"g = values(n, 129, dtype=torch.{dtype})", "F.embedding(i, x)")

for name, (n, setup, run) in {
    "cross entropy of 10": (10001, "x = values(n, 10); y = positions(10, n)", "cross_entropy(x, y)"),
    "cross entropy of pixels": (5, "x = values(n, 21, 55, 55); y = positions(21, n, 55, 55)", "cross_entropy(x, y)"),
    "smoothed cross entropy": (301, "x = values(n, 1001); y = positions(1001, n); w = values(1001).abs()",
                               "cross_entropy(x, y, w, label_smoothing=0.1)"),
    "binary_cross_entropy": (100001, "x = values(n).sigmoid(); y = values(n).abs()", "binary_cross_entropy(x, y)"),
    "l1_loss": (300001, "x = values(n); y = values(n)", "l1_loss(x, y)"),
    "smooth_l1_loss": (300001, "x = values(n); y = values(n)", "smooth_l1_loss(x, y)"),
    "kl_div": (300001, "x = values(n); y = values(n).abs()", "kl_div(x, y, reduction='sum')"),
}.items():
    both_ways(name, n, f"{setup}; g = values(1)[0]", f"F.{run}")

for name, (n, query, keys, options, work, dtypes) in {
    "causal": (201, "2, 4, n, 64", "2, 4, n, 64", "is_causal=True", "n**2", DTYPES),
    "long": (1001, "1, 2, n, 64", "1, 2, n, 64", "is_causal=False", "n**2", DTYPES[:1]),
    "short": (65, "n, 4, 9, 24", "n, 4, 9, 24", "is_causal=False", "n", DTYPES[:1]),
    "masked": (201, "2, 4, n, 32", "2, 4, n, 32", "attn_mask=mask", "n**2", DTYPES[:1]),
    "with dropout": (201, "2, 4, n, 32", "2, 4, n, 32", "dropout_p=0.1", "n**2", DTYPES[:1]),
    "of one query": (701, "1, 12, 1, 64", "1, 12, n, 64", "is_causal=False", "n", DTYPES),
    "of one query in groups": (701, "1, 16, 1, 64", "1, 4, n, 64", "enable_gqa=True", "n", DTYPES[:1]),
}.items():
    for dtype in dtypes:
        setup = f"{operands(query, dtype)}; k = values({keys}, dtype=torch.{dtype}); v = k.flip(D2)"
        both_ways(f"attention {name} in {dtype}", n, setup + "; mask = values(n, n) > -0.5" * ("mask" in options),
                  f"F.scaled_dot_product_attention(x, k, v, {options})", work=work, check="dropout" not in options)

for kind, batch, hidden, dtypes in [
    ("LSTM", 16, 64, DTYPES), ("LSTM", 33, 250, DTYPES[:1]), ("LSTM", 1, 300, DTYPES[:1]),
    ("GRU", 16, 64, DTYPES), ("GRU", 33, 250, DTYPES[:1]), ("RNN", 16, 64, DTYPES[:1]),
]:
    for dtype in dtypes:
        both_ways(f"{kind} of {batch} by {hidden} in {dtype}", 31,
                  f"x = values(n, {batch}, 40, dtype=torch.{dtype}); g = values(n, {batch}, {hidden}, "
                  f"dtype=torch.{dtype}); layer = filled(nn.{kind}(40, {hidden})).to(torch.{dtype})",
                  "first(layer(x))", "[x, layer.weight_hh_l0]")

for name, settings, dtypes in [
    ("SGD", "lr=1e-3", DTYPES[:1]), ("SGD", "lr=1e-3, momentum=0.9", DTYPES), ("AdamW", "lr=1e-3", DTYPES),
    ("RMSprop", "lr=1e-3", DTYPES[:1]), ("Adagrad", "lr=1e-3", DTYPES[:1]),
]:
    for dtype in dtypes:
        case(f"{name}({settings}) in {dtype}", 300001, f"{operands('n', dtype)}; x.requires_grad_(); x.grad = g; "
             f"optimizer = torch.optim.{name}([x], {settings})", "optimizer.step(); x")
