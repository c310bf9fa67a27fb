"""The two sides of the sweep. Each prepares a case, which runs it once and summarises its results, and then times it.

A summary is [dtype, shape, norm, projection on fixed weights], over at most SAMPLE evenly spaced elements.
"""

import itertools
import json
import math
import subprocess
import time
from pathlib import Path

from translate import Untranslatable, as_function

SAMPLE = 1 << 16
BATCH = 0.002  # seconds of calls that are timed as one, so that the clock vanishes and freeing memory counts


class Failure(Exception):
    """A side could not run a case."""


class Tycho:
    """Sends calls to worker.lua, which it starts again if a case has ended it."""

    def __init__(self, threads):
        self.threads, self.process = threads, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.communicate()
            self.process = None

    def ask(self, call):
        if not self.process:
            command = ["tycho", Path(__file__).with_name("worker.lua"), str(self.threads), str(SAMPLE), str(BATCH)]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(call, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.__exit__()
            raise Failure("Tycho's process ended")
        if answer.startswith("!"):
            raise Failure(f"Tycho: {answer[1:].strip()}")
        return json.loads(answer)

    def prepare(self, case, n):
        try:
            setup, run = case.lua()
        except Untranslatable as error:
            raise Failure(f"no translation of {error}") from error
        return self.ask(f"prepare({json.dumps(setup)}, {json.dumps(run)}, {n}, {int(case.positions)})")

    def best_time(self, seconds):
        return self.ask(f"best_time({seconds})")

    def cold_time(self):
        return self.ask("cold_time()")

    def peak_bytes(self):
        return self.ask("peak_bytes()")


class PyTorch:
    """Runs in this process. PyTorch is imported by the first case that needs it."""

    def __init__(self, threads):
        self.threads, self.torch, self.run, self.draws = threads, None, None, 0

    def scattered(self, shape, dtype, convert):
        out = self.torch.empty(shape, dtype=dtype)
        self.draws += 1
        for start in range(0, out.numel(), SAMPLE):
            part = out.view(-1)[start:start + SAMPLE]
            bits = (self.torch.arange(start, start + len(part)) + self.draws * 7654321) * 0x2C1B3C6D & 0xFFFFFFFF
            bits = (bits ^ bits >> 15) * 0x297A2D39 & 0xFFFFFFFF
            part.copy_(convert(bits ^ bits >> 15))
        return out

    def values(self, *shape, dtype=None):
        dtype = dtype or self.torch.float32
        if dtype.is_floating_point:
            return self.scattered(shape, dtype, lambda bits: bits.double() * 2.0**-31 - 1)
        return self.scattered(shape, dtype, lambda bits: bits * (2 if dtype == self.torch.bool else 100) >> 32)

    def positions(self, count, *shape):
        return self.scattered(shape, self.torch.int64, lambda bits: bits * count >> 32)

    def filled(self, module):
        for parameter in module.parameters():
            parameter.detach().copy_(self.values(*parameter.shape) * (parameter.numel() / len(parameter)) ** -0.5)
        return module

    def gradients(self, y, inputs, g=None):
        return self.torch.autograd.grad(y, inputs, y.detach() if g is None else g)

    def summaries(self, result):
        if isinstance(result, (tuple, list)):
            return [summary for part in result for summary in self.summaries(part)]
        if isinstance(result, bool):
            result = self.torch.tensor([result])
        if not self.torch.is_tensor(result):
            return []
        sample = result.detach().reshape(-1)[::result.numel() // SAMPLE + 1].double().nan_to_num(3, 5, -7)
        projection = (sample * self.weights[:len(sample)]).sum().item()
        return [[str(result.dtype).removeprefix("torch."), list(result.shape), sample.norm().item(), projection]]

    def prepare(self, case, n):
        if not self.torch:
            import torch
            torch.set_num_threads(self.threads)
            self.torch = torch
            self.weights = self.values(SAMPLE, dtype=torch.float64)
        self.draws, self.run = 1, None
        names = {"torch": self.torch, "nn": self.torch.nn, "F": self.torch.nn.functional, "n": n,
                 "values": self.values, "positions": self.positions, "filled": self.filled,
                 "gradients": self.gradients, "first": lambda results: results[0], **{f"D{i}": i for i in range(6)}}
        try:
            exec(case.setup, names)
            exec(as_function(case.run), names)
            self.run = names["timed"]
            return self.summaries(self.run())
        except Exception as error:
            raise Failure(f"PyTorch: {error!r}") from error

    def best_time(self, seconds):
        clock = time.process_time if self.threads == 1 else time.perf_counter
        best, calls, run, end = math.inf, 1, self.run, clock() + seconds
        for batch in itertools.count(1):
            before = clock()
            for _ in range(calls):
                run()
            after = clock()
            best = min(best, (after - before) / calls)
            if after >= end and batch >= 3:  # the first two may touch new memory
                return best
            calls = math.ceil(BATCH / best)
