"""Random numbers. The streams differ from PyTorch's, so only shapes and dtypes are compared."""

for n in 101, 10001, 1000001:
    case(f"rand {n}", n, "", "torch.rand(n)", check=False)
    case(f"randn {n}", n, "", "torch.randn(n)", check=False)
    case(f"randperm {n}", n, "", "torch.randperm(n)", check=False, scattered=True)

for name, run in {
    **{f"{op} {dtype}": f"torch.{op}(n, 333, dtype=torch.{dtype})"
       for op in ("rand", "randn") for dtype in ("float64", "bfloat16")},
    "randint": "torch.randint(0, 1000, [n, 333])",
    "randint uint8": "torch.randint(0, 256, [n, 333], dtype=torch.uint8)",
    "uniform_ transposed": "a.t().uniform_(-1, 1)",
    "normal_ of a slice": "a[:, 1:300].normal_(1, 2)",
    "normal of tensors": "torch.normal(a, p)",
    "bernoulli_": "a.bernoulli_(0.3)",
    "bernoulli of a tensor": "p.bernoulli()",
    "exponential_": "a.exponential_()",
    "trunc_normal_": "nn.init.trunc_normal_(a)",
    "dropout": "F.dropout(a, 0.1)",
    "multinomial of one": "p.multinomial(1)",
    "multinomial with replacement": "p.multinomial(100, True)",
    "multinomial without replacement": "p.multinomial(100)",
}.items():
    case(name, 701, "a = values(n, 333); p = values(n, 333).abs()", run, check=False)
