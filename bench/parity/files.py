"""Sends tensors from PyTorch and NumPy to Tycho and back, through safetensors, npy and npz files.

    eval "$(./dev env)"; python bench/parity/files.py

Tycho writes again what it read, and also reports its shapes and values as text, so that a mistake that it made in both
directions would show. Needs torch, numpy and safetensors.
"""
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from safetensors.torch import load_file, save_file

TORCH_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()
WIDENED = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}
NUMPY_DTYPES = [name for name in TORCH_DTYPES if name != "bfloat16"] + list(WIDENED)
SHAPES = [(), (0, 3), (7,), (2, 3, 4)]

random = np.random.default_rng(0)
torch.manual_seed(0)


def sample(name, shape):
    """Random values, with the dtype's extremes first."""
    if name == "bool":
        values = random.random(24) < 0.5
    elif name.startswith("float"):
        limits = np.finfo(name)
        values = np.array([limits.max, limits.smallest_subnormal, -0.0, np.inf, np.nan, *random.normal(size=19)], name)
    else:
        low, high = np.iinfo(name).min, min(np.iinfo(name).max, 2**63 - 1)
        values = np.array([low, high, *random.integers(low, high, 22, name)], name)
    return values[: int(np.prod(shape))].reshape(shape)


def make_model():
    """The same as in files.lua."""
    nn = torch.nn
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 5)).double()


def as_numpy(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def same(expected, got):
    """The same dtype, shape and bits."""
    if isinstance(expected, torch.Tensor):
        return expected.dtype == got.dtype and same(as_numpy(expected), as_numpy(got))
    expected = expected.astype(WIDENED.get(expected.dtype.name, expected.dtype.name))
    return expected.dtype == got.dtype and expected.shape == got.shape and expected.tobytes() == got.tobytes()


def same_tables(expected, got):
    return set(expected) == set(got) and all(same(expected[name], got[name]) for name in expected)


def same_text(expected, line):
    """Whether a line of the report, "sizes | values", describes the array."""
    sizes, values = (part.split() for part in line.split("|"))
    parse = float if expected.dtype.kind == "f" else int
    values = np.array([parse(value) for value in values], expected.dtype).reshape([int(size) for size in sizes])
    return np.array_equal(expected, values, equal_nan=True)


def write_inputs(folder, tensors, arrays):
    save_file(tensors, folder / "tensors.safetensors", metadata={"format": "pt"})
    for i, (name, array) in enumerate(arrays.items()):
        with open(folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):
        np.savez(folder / "zip64.npz", **arrays)


def main(folder):
    tensors = {
        f"{name}.{len(shape)}": torch.from_numpy(sample(name.replace("bfloat16", "float32"), shape))
        .to(getattr(torch, name)) for name in TORCH_DTYPES for shape in SHAPES
    }
    arrays = {
        f"{name}-{len(shape)}-{order}-{end}": sample(name, shape).astype(np.dtype(name).newbyteorder(end), order=order)
        for name in NUMPY_DTYPES for shape in SHAPES for order in "CF" for end in ("little", "big")
    }
    write_inputs(folder, tensors, arrays)
    model, images = make_model(), torch.randn(6, 2, 4, 4, dtype=torch.float64)
    model(images)  # moves the running statistics
    save_file(model.state_dict(), folder / "model.safetensors")
    np.save(folder / "images.npy", images.numpy())

    command = ["tycho", Path(__file__).with_suffix(".lua"), folder]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    report = dict(line.split("\t") for line in lines)

    def model_gives(name):
        return np.allclose(model.eval()(images).detach(), np.load(folder / name), rtol=0, atol=1e-12)

    results = {
        "safetensors: values": all(same_text(as_numpy(tensor), report[name]) for name, tensor in tensors.items()),
        "safetensors: there and back": same_tables(tensors, load_file(folder / "tensors.back.safetensors")),
        "npy: values": all(same_text(array, report[name]) for name, array in arrays.items()),
        "npy: there and back": same_tables(arrays, {name: np.load(folder / f"{name}.back.npy") for name in arrays}),
        "npz: from every dtype of Tycho": same_tables(
            {name: as_numpy(tensor) for name, tensor in tensors.items()}, np.load(folder / "tensors.back.npz")),
        "state_dict: to Tycho": model_gives("before.npy"),
    }
    model.load_state_dict(load_file(folder / "model.back.safetensors"))
    results["state_dict: trained and back"] = model_gives("after.npy") and not model_gives("before.npy")
    for kind in ("stored", "compressed", "zip64"):
        results[f"npz: {kind}, there and back"] = same_tables(arrays, np.load(folder / f"{kind}.back.npz"))

    for name, passed in sorted(results.items()):
        print("ok  " if passed else "FAIL", name)
    print(f"{len(tensors)} tensors of {len(TORCH_DTYPES)} dtypes, {len(arrays)} arrays of {len(NUMPY_DTYPES)} dtypes")
    return all(results.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
