"""Times per-sample gradients and Hessians in torch.func and in Tycho, and shows which ops Tycho's vmap looped.

Usage: python bench/transforms.py [THREADS], with `tycho` on the PATH. With one thread, the times are CPU times.
"""

import math
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch import func, nn
from torch.nn import functional as F

THREADS = int(sys.argv[1]) if len(sys.argv) > 1 else 1
clock = time.process_time if THREADS == 1 else time.perf_counter


def waves(shape, scale):
    return (torch.arange(math.prod(shape), dtype=torch.float64).square().sin() * scale).float().view(shape)


def parameters_of(model):
    return {name: waves(parameter.shape, 0.1) for name, parameter in model.named_parameters()}


def loss_of(model):
    return lambda parameters, x, y: F.cross_entropy(func.functional_call(model, parameters, x), y)


def per_sample_gradients():
    model = nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
    parameters, x, y = parameters_of(model), waves((64, 1, 1, 28, 28), 1), torch.arange(64).view(64, 1) % 10
    each = func.vmap(func.grad(loss_of(model)), in_dims=(None, 0, 0))
    return lambda: each(parameters, x, y)


def hessian(inputs, hidden, classes):
    model = nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, classes))
    parameters, x, y = parameters_of(model), waves((32, inputs), 1), torch.arange(32) % classes
    second = func.hessian(loss_of(model))
    return lambda: second(parameters, x, y)


def checksum(value):
    return value.double().abs().sum().item() if torch.is_tensor(value) else sum(map(checksum, value.values()))


def best_time(run):
    best, started = math.inf, clock()
    while clock() - started <= 1.5:
        before = clock()
        run()
        best = min(best, clock() - before)
    return best


def main():
    torch.set_num_threads(THREADS)
    workloads = {
        "per_sample_gradients": per_sample_gradients(),
        "hessian_67": hessian(4, 8, 3),
        "hessian_874": hessian(16, 32, 10),
    }
    command = ["tycho", Path(__file__).with_suffix(".lua"), str(THREADS)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    print(f"{'workload':22}{'PyTorch ms':>12}{'Tycho ms':>12}{'speed-up':>10}  looped")
    for name, seconds, total, looped in map(str.split, lines):
        run = workloads[name]
        expected = checksum(run())
        if not math.isclose(float(total), expected, rel_tol=1e-3):
            sys.exit(f"{name}: Tycho's checksum is {total}, PyTorch's {expected}")
        peer = best_time(run)
        print(f"{name:22}{peer * 1e3:12.2f}{float(seconds) * 1e3:12.2f}{peer / float(seconds):10.2f}  {looped}")


if __name__ == "__main__":
    main()
