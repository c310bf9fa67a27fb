"""Times an epoch of Fashion-MNIST, with its shuffling and batching, in PyTorch and in Tycho.

Usage: python bench/epoch.py [THREADS [IMAGES [MODEL...]]], with `tycho` on the PATH. The models are those of
samples/fashion_mnist.lua, and the images are the first of the 60,000. Reading the files is not timed.
The sides take turns for three rounds, and each one's best counts.
Each side uses its own DataLoader as a script would. PyTorch's fetches the images of a batch one by one, so with the
small model the speed-up measures loading as well as training.
"""

import gzip
import math
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

THREADS = int(sys.argv[1]) if len(sys.argv) > 1 else 2
IMAGES = int(sys.argv[2]) if len(sys.argv) > 2 else 60000
ROOT = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist, which Tycho reads too
BATCH, WARM_UP, ROUNDS = 128, 512, 3

MODELS = {
    "mlp": lambda: nn.Sequential(
        nn.Flatten(), nn.Linear(28 * 28, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)),
    "cnn": lambda: nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(64 * 7 * 7, 10)),
}


def read_idx(name, header):
    return torch.frombuffer(bytearray(gzip.decompress((ROOT / name).read_bytes())), dtype=torch.uint8, offset=header)


def epoch(name, images, labels):
    """Trains a new model, and returns the seconds and the mean loss."""
    model = MODELS[name]()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    loader = DataLoader(TensorDataset(images, labels), batch_size=BATCH, shuffle=True)
    started, total = time.perf_counter(), 0
    for x, y in loader:
        loss = F.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return time.perf_counter() - started, total / len(loader)


def in_tycho(name, count):
    command = ["tycho", Path(__file__).with_suffix(".lua"), name, *map(str, [THREADS, count, BATCH, WARM_UP])]
    return tuple(map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()))


def main():
    torch.set_num_threads(THREADS)
    torch.manual_seed(1)
    images = read_idx("train-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28)[:IMAGES] / 255
    labels = read_idx("train-labels-idx1-ubyte.gz", 8)[:IMAGES].long()
    print(f"{'model':8}{'PyTorch s':>12}{'Tycho s':>12}{'speed-up':>10}  mean losses")
    for name in sys.argv[3:] or MODELS:
        epoch(name, images[:WARM_UP], labels[:WARM_UP])
        rounds = [(in_tycho(name, len(images)), epoch(name, images, labels)) for _ in range(ROUNDS)]
        (seconds, loss), (peer, expected) = map(min, zip(*rounds))
        if not math.isclose(loss, expected, rel_tol=0.15):  # the two draw other weights and another order
            sys.exit(f"{name}: Tycho's mean loss is {loss}, PyTorch's {expected}")
        print(f"{name:8}{peer:12.3f}{seconds:12.3f}{peer / seconds:10.2f}  {expected:.3f} {loss:.3f}")


if __name__ == "__main__":
    main()
