"""Times a training step of the Fashion-MNIST CNN on one and on two ranks of one thread, beside PyTorch over gloo.

Usage: python bench/distributed.py [ROUNDS], with `tycho` and `mpirun` on the PATH. The ranks share one batch.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BATCH, STEPS = 128, 40


def peer(rank, ranks, meeting_place):
    import torch
    from torch import distributed, nn

    def waves(shape, scale):
        return (torch.arange(math.prod(shape), dtype=torch.float64).square().sin() * scale).float().view(shape)

    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting_place}", rank=rank, world_size=ranks)
    network = nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
    for parameter in network.parameters():
        parameter.detach().copy_(waves(parameter.shape, 0.05))
    model = nn.parallel.DistributedDataParallel(network) if ranks > 1 else network
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    images, labels = waves((BATCH, 1, 28, 28), 1), torch.arange(BATCH) % 10
    x, y = images.chunk(ranks)[rank], labels.chunk(ranks)[rank]

    def train(count):
        distributed.barrier()
        started = time.perf_counter()
        for _ in range(count):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        return (time.perf_counter() - started) / count

    train(5)
    with torch.no_grad():
        loss = nn.functional.cross_entropy(network(images), labels).item()
    print(train(STEPS), loss)
    distributed.destroy_process_group()


def run_peer(ranks):
    with tempfile.TemporaryDirectory() as folder:
        commands = [[sys.executable, __file__, "--peer", str(rank), str(ranks), f"{folder}/meet"] for rank in range(ranks)]
        local = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=local) for command in commands]
        return [process.communicate()[0] for process in processes][0]


def run_tycho(ranks):
    command = ["mpirun", "-n", str(ranks), "tycho", Path(__file__).with_suffix(".lua"), str(BATCH), str(STEPS)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(rounds):
    times, losses = {}, []
    for _ in range(rounds):
        for name, run in ("PyTorch", run_peer), ("Tycho", run_tycho):
            for ranks in 1, 2:
                seconds, loss = map(float, run(ranks).split())
                times.setdefault((name, ranks), []).append(seconds)
                losses.append(loss)
    if not math.isclose(min(losses), max(losses), rel_tol=1e-2):
        sys.exit(f"the losses after five steps differ: {losses}")
    print(f"{'':10}{'best ms, 1 rank':>16}{'2 ranks':>10}{'median speed-up':>17}  in each round")
    for name in "PyTorch", "Tycho":
        one, two = times[name, 1], times[name, 2]
        ratios = [alone / together for alone, together in zip(one, two)]  # of neighbouring runs, under a like load
        print(f"{name:10}{min(one) * 1e3:16.2f}{min(two) * 1e3:10.2f}{statistics.median(ratios):17.2f} ",
              *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        peer(int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    else:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
