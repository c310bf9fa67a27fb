"""Convolutions and pooling, forward alone and with their gradients."""

CHANNELS_LAST = ".permute(D0, D3, D1, D2)"


def convolution(name, n, image, weight, options="", op="conv2d", dtype="float32", view=""):
    setup = f"x = values({image}, dtype=torch.{dtype}){view}; w = values({weight}, dtype=torch.{dtype}) * 0.1"
    run = f"F.{op}(x, w{options and ', '}{options})"
    case(name, n, setup, run)
    case(f"{name}, both ways", n, f"{setup}; x = x.requires_grad_(); w = w.requires_grad_()",
         f"gradients({run}, [x, w])")


convolution("3x3", 3, "n, 45, 29, 31", "53, 45, 3, 3", "padding=1")
convolution("3x3 of few channels", 5, "n, 8, 61, 63", "8, 8, 3, 3", "padding=1")
convolution("3x3 of huge weights", 1, "n, 384, 4, 4", "384, 384, 3, 3", "padding=1")
convolution("3x3 to one channel", 3, "n, 32, 61, 63", "1, 32, 3, 3", "padding=1")
convolution("3x3 of colours", 3, "n, 3, 101, 103", "32, 3, 3, 3", "padding=1")
convolution("5x5", 33, "n, 6, 14, 14", "16, 6, 5, 5")
convolution("blur", 1, "n, 1, 301, 303", "1, 1, 11, 11", "padding=5")
convolution("whole image", 33, "n, 32, 5, 5", "120, 32, 5, 5")
convolution("1x1", 3, "n, 67, 29, 31", "131, 67, 1, 1")
convolution("1x1 of small images", 9, "n, 512, 7, 7", "128, 512, 1, 1")
convolution("1x1 of one pixel", 17, "n, 480, 1, 1", "120, 480, 1, 1")
convolution("1x1 strided", 3, "n, 64, 29, 31", "128, 64, 1, 1", "stride=2")
convolution("strided", 3, "n, 45, 29, 31", "67, 45, 3, 3", "stride=2, padding=1")
convolution("strided with huge weights", 1, "n, 256, 8, 8", "512, 256, 3, 3", "stride=2, padding=1")
convolution("7x7 strided", 1, "n, 3, 129, 131", "64, 3, 7, 7", "stride=2, padding=3")
convolution("patches", 2, "n, 3, 128, 128", "192, 3, 16, 16", "stride=16")
convolution("dilated", 2, "n, 33, 29, 31", "47, 33, 3, 3", "dilation=4, padding=4")
convolution("grouped", 3, "n, 128, 28, 28", "128, 4, 3, 3", "padding=1, groups=32")
convolution("depthwise", 3, "n, 67, 57, 55", "67, 1, 3, 3", "padding=1, groups=67")
convolution("depthwise strided", 3, "n, 96, 56, 56", "96, 1, 3, 3", "stride=2, padding=1, groups=96")
convolution("depthwise of small images", 1, "n, 960, 7, 7", "960, 1, 3, 3", "padding=1, groups=960")
convolution("depthwise 7x7", 4, "n, 192, 14, 14", "192, 1, 7, 7", "padding=3, groups=192")
convolution("transposed", 3, "n, 64, 15, 17", "64, 32, 4, 4", "stride=2, padding=1", "conv_transpose2d")
convolution("transposed 2x2", 2, "n, 64, 33, 31", "64, 32, 2, 2", "stride=2", "conv_transpose2d")
convolution("transposed to colours", 3, "n, 64, 32, 32", "64, 3, 4, 4", "stride=2, padding=1", "conv_transpose2d")
convolution("column", 4, "n, 8, 501, 1", "8, 8, 3, 1")
convolution("1d", 5, "n, 33, 1001", "65, 33, 5", "padding=2", "conv1d")
convolution("1d strided", 2, "n, 1, 16001", "64, 1, 10", "stride=5", "conv1d")
convolution("1d long filter", 2, "n, 1, 20001", "1, 1, 301", "", "conv1d")
convolution("1d depthwise", 3, "n, 256, 301", "256, 1, 15", "padding=7, groups=256", "conv1d")
convolution("channels last", 3, "n, 29, 31, 48", "64, 48, 3, 3", "padding=1", view=CHANNELS_LAST)
convolution("channels last 1x1", 3, "n, 29, 31, 64", "128, 64, 1, 1", view=CHANNELS_LAST)
convolution("channels last depthwise", 3, "n, 28, 28, 96", "96, 1, 3, 3", "padding=1, groups=96", view=CHANNELS_LAST)
for dtype in "float64", "bfloat16":
    convolution(f"{dtype} 3x3", 2, "n, 19, 21, 23", "33, 19, 3, 3", "padding=1", dtype=dtype)

for name, run in {
    "max 2x2": "F.max_pool2d(x, 2)",
    "max 3x3 strided": "F.max_pool2d(x, 3, 2, 1)",
    "max 5x5": "F.max_pool2d(x, 5, 1, 2)",
    "mean 2x2": "F.avg_pool2d(x, 2)",
    "mean 3x3": "F.avg_pool2d(x, 3, 1, 1)",
    "mean of planes": "F.adaptive_avg_pool2d(x, [1, 1])",
    "adaptive mean": "F.adaptive_avg_pool2d(x, [7, 7])",
}.items():
    case(name, 3, "x = values(n, 48, 45, 47)", run)
    case(f"{name}, both ways", 3, "x = values(n, 48, 45, 47).requires_grad_()", f"gradients({run}, [x])")
    case(f"{name}, channels last", 3, f"x = values(n, 45, 47, 48){CHANNELS_LAST}", run)
case("max 1d", 5, "x = values(n, 33, 2001)", "F.max_pool1d(x, 3, 2)")
case("max 1d of one signal", 300001, "x = values(1, 1, n)", "F.max_pool1d(x, 4)")
for name, size in ("to half", 1000), ("unevenly", 1001):
    case(f"adaptive mean of one plane {name}", size, "x = values(1, 1, n, n)",
         "F.adaptive_avg_pool2d(x, [n // 2, n // 2])", work="n**2")
case("max of colours", 301, "x = values(1, 3, n, 303)", "F.max_pool2d(x, 3, 1, 1)")
case("mean 1d", 5, "x = values(n, 33, 2001)", "F.avg_pool1d(x, 3, 2)")
