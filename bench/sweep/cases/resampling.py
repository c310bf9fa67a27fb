"""Interpolation, and the patches of images."""

for mode in "nearest", "bilinear", "bicubic":
    up, down = (f"F.interpolate(a, size={size}, mode='{mode}')" for size in ([130, 122], [224, 224]))
    maps = "a = values(n, 16, 65, 61)"
    case(f"{mode} up", 2, maps, up)
    case(f"{mode} up, channels last", 2, "a = values(n, 65, 61, 16).permute(D0, D3, D1, D2)", up)
    case(f"{mode} up, both ways", 2, maps + ".requires_grad_()", f"gradients({up}, [a])")
    case(f"{mode} down", 1, "a = values(n, 3, 701, 777)", down)
    case(f"{mode}, tiny", 1, "a = values(n, 3, 7, 9)", f"F.interpolate(a, scale_factor=2, mode='{mode}')")
    for dtype in "float64", "bfloat16":
        case(f"{dtype} {mode} up", 2, f"{maps}.to(torch.{dtype})", up)

for mode in "bilinear", "bicubic":
    down = f"F.interpolate(a, size=[224, 224], mode='{mode}', antialias=True)"
    case(f"{mode} antialiased", 1, "a = values(n, 3, 501, 555)", down)
    case(f"{mode} antialiased, both ways", 1, "a = values(n, 3, 501, 555).requires_grad_()", f"gradients({down}, [a])")
    case(f"uint8 {mode} antialiased", 1, "a = values(n, 3, 501, 555, dtype=torch.uint8)", down)
    case(f"uint8 {mode} antialiased, channels last", 1,
         "a = values(n, 501, 555, 3, dtype=torch.uint8).permute(D0, D3, D1, D2)", down)
case("uint8 nearest down", 1, "a = values(n, 3, 701, 777, dtype=torch.uint8)", "F.interpolate(a, size=[224, 224])")
case("area down", 1, "a = values(n, 3, 501, 555)", "F.interpolate(a, size=[224, 224], mode='area')")
case("linear, one long signal", 50001, "a = values(1, 2, n)", "F.interpolate(a, scale_factor=2.5, mode='linear')")
case("trilinear up", 1, "a = values(n, 4, 21, 23, 25)", "F.interpolate(a, scale_factor=2, mode='trilinear')")

for name, n, image, size, window in [
    ("3 by 3", 2, "n, 16, 45, 47", [45, 47], "3, 1, 1"),
    ("one image", 1, "n, 1, 301, 303", [301, 303], "3, 1, 1"),
    ("strided and dilated", 2, "n, 16, 65, 67", [65, 67], "3, 2, 2, 2"),
    ("tiles", 4, "n, 3, 224, 224", [224, 224], "16, 1, 0, 16"),
    ("tiny", 1, "n, 3, 7, 9", [7, 9], "3, 1, 1"),
]:
    case(f"unfold {name}", n, f"a = values({image})", f"F.unfold(a, {window})")
    case(f"unfold {name}, both ways", n, f"a = values({image}).requires_grad_()",
         f"gradients(F.unfold(a, {window}), [a])")
    case(f"fold {name}", n, f"a = F.unfold(values({image}), {window})", f"F.fold(a, {size}, {window})")
for dtype in "float64", "bfloat16":
    image = f"values(n, 16, 45, 47, dtype=torch.{dtype})"
    case(f"{dtype} unfold", 2, f"a = {image}", "F.unfold(a, 3, 1, 1)")
    case(f"{dtype} fold", 2, f"a = F.unfold({image}, 3, 1, 1)", "F.fold(a, [45, 47], 3, 1, 1)")
