"""Trains every layer, and with every optimiser and scheduler, in PyTorch and in Tycho from the same float64 weights.

    eval "$(./dev env)"; python bench/parity/training.py [WORD...]

Compares each step's loss and rate, the final parameters, buffers and input, and the loss in eval mode. Words choose the
cases whose text holds one. Needs torch, numpy and safetensors. The two draw other random numbers, so dropout is off.
"""
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

STEPS = 20
TOLERANCE = 1e-9  # of |difference| / (1 + |PyTorch's value|)

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)
torch.manual_seed(0)


@dataclass
class Both:
    """A value that the two languages spell differently."""
    python: object
    lua: str


GIVEN = Both(None, "given")  # the parameters of an optimiser, or the optimiser of a scheduler


def position(index):
    return Both(index, str(index + 1))


class Call:
    """A call of a name under torch and under tycho."""

    def __init__(self, path, *args, **keywords):
        self.path, self.args, self.keywords = path, args, keywords


def python_value(value, given=None):
    if isinstance(value, Call):
        function = reduce(getattr, value.path.split("."), torch)
        return function(*python_value(value.args, given), **python_value(value.keywords, given))
    if isinstance(value, Both):
        return given if value is GIVEN else value.python
    if isinstance(value, dict):
        return {key: python_value(item, given) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(python_value(item, given) for item in value)
    return value


def lua_text(value):
    if isinstance(value, Call):
        args = [*value.args, value.keywords] if value.keywords else value.args
        return f"tycho.{value.path}({', '.join(map(lua_text, args))})"
    if isinstance(value, Both):
        return value.lua
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {lua_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(map(lua_text, value)) + "}"
    return "false" if value is None else json.dumps(value)


class Names:
    """nn.Linear(2, 3) is Call("nn.Linear", 2, 3)."""

    def __init__(self, path, *first):
        self.path, self.first = path, first

    def __getattr__(self, name):
        return lambda *args, **keywords: Call(f"{self.path}.{name}", *self.first, *args, **keywords)


nn, optim, schedule = Names("nn"), Names("optim", GIVEN), Names("optim.lr_scheduler", GIVEN)


@dataclass
class Case:
    title: str
    model: Call
    inputs: list  # the first is trained too; integers are positions
    optimizer: Call = optim.SGD(lr=0.05, momentum=0.5)
    scheduler: Call = None
    keywords: dict = field(default_factory=dict)
    training: bool = True


def layers(inputs, *models, **settings):
    tensors = [torch.randn(item) if isinstance(item, tuple) else item for item in inputs]
    return [Case(lua_text(model), model, tensors, **settings) for model in models]


ROWS, LINES, IMAGES, STEPS_OF_BATCH = (5, 4), (2, 4, 9), (2, 4, 7, 6), (5, 3, 4)
CHANCES, LABELS = torch.rand(ROWS) * 0.4 + 0.3, torch.tensor([0, 3, 1, 1, 2])
MLP = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
ENCODER, DECODER = nn.TransformerEncoderLayer(4, 2, 8, 0.0), nn.TransformerDecoderLayer(4, 2, 8, 0.0)
PRE_NORM = dict(activation="gelu", batch_first=True, norm_first=True)

LAYERS = [
    *layers([ROWS], MLP, nn.Linear(4, 3, bias=False), nn.Identity(), nn.ReLU(), nn.LeakyReLU(), nn.ELU(), nn.GELU(),
            nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Sigmoid(), nn.Tanh(), nn.Softplus(), nn.PReLU(), nn.PReLU(4),
            nn.Softmax(-1), nn.LogSoftmax(position(0)), nn.Unflatten(position(1), (2, 2)), nn.LayerNorm(4),
            nn.RMSNorm(4), nn.BatchNorm1d(4), nn.LSTMCell(4, 3), nn.GRUCell(4, 3), nn.GRUCell(4, 3, bias=False)),
    *layers([IMAGES], nn.Dropout(), nn.Dropout2d(), training=False),
    *layers([LABELS], nn.Embedding(4, 3), nn.Embedding(4, 3, padding_idx=position(1))),
    *layers([LINES], nn.Conv1d(4, 2, 3), nn.Conv1d(4, 6, 2, stride=2, padding=1, groups=2), nn.MaxPool1d(2),
            nn.AvgPool1d(3, 2, 1), nn.AdaptiveAvgPool1d(4), nn.BatchNorm1d(4, momentum=None),
            nn.Upsample(14, mode="linear")),
    *layers([IMAGES], nn.Conv2d(4, 3, 3, padding="same"), nn.Conv2d(4, 4, (2, 3), stride=2, dilation=2, groups=4),
            nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"),
            nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1), nn.MaxPool2d(3, 2, 1),
            nn.MaxPool2d(2, ceil_mode=True), nn.AvgPool2d(2), nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            nn.AdaptiveAvgPool2d((3, 4)), nn.Flatten(), nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False),
            nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
            nn.LayerNorm((7, 6), bias=False), nn.PixelShuffle(2), nn.ZeroPad2d((1, 0, 2, 1)),
            nn.Upsample(scale_factor=2), nn.Upsample((9, 5), mode="bilinear", align_corners=True),
            nn.Upsample(scale_factor=1.5, mode="bicubic")),
    *layers([STEPS_OF_BATCH], nn.RNN(4, 3), nn.RNN(4, 3, 2, nonlinearity="relu"), nn.LSTM(4, 3),
            nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True), nn.LSTM(4, 3, proj_size=2), nn.GRU(4, 3),
            nn.GRU(4, 3, 2, bias=False, bidirectional=True), ENCODER,
            nn.TransformerEncoderLayer(4, 2, 8, 0.0, **PRE_NORM),
            nn.TransformerEncoder(ENCODER, 2, nn.LayerNorm(4), enable_nested_tensor=False)),
    *layers([STEPS_OF_BATCH] * 2, DECODER, nn.TransformerDecoderLayer(4, 2, 8, 0.0, **PRE_NORM),
            nn.TransformerDecoder(DECODER, 2)),
    *layers([STEPS_OF_BATCH] * 3, nn.MultiheadAttention(4, 2), nn.MultiheadAttention(4, 1, add_bias_kv=True)),
    *layers([STEPS_OF_BATCH, (5, 2, 3), (5, 2, 6)], nn.MultiheadAttention(4, 2, kdim=3, vdim=6, batch_first=True),
            keywords=dict(need_weights=False)),
    *layers([ROWS, ROWS], nn.MSELoss(), nn.L1Loss(reduction="sum"), nn.SmoothL1Loss(), nn.HuberLoss(delta=0.5)),
    *layers([CHANCES, CHANCES.flip(0)], nn.BCELoss(), nn.BCEWithLogitsLoss(), nn.KLDivLoss(reduction="batchmean"),
            nn.CrossEntropyLoss()),
    *layers([ROWS, LABELS], nn.NLLLoss(), nn.CrossEntropyLoss(label_smoothing=0.1, ignore_index=position(1))),
]

OPTIMIZERS = [
    optim.SGD(), optim.SGD(0.1, 0.9, 0.1, 0.01), optim.SGD(0.1, 0.9, nesterov=True, maximize=True),
    optim.Adam(), optim.Adam(0.05, (0.8, 0.9), 1e-6, 0.1, True), optim.Adam(0.05, maximize=True),
    optim.AdamW(), optim.AdamW(0.05, weight_decay=0.2, amsgrad=True),
    optim.Adagrad(), optim.Adagrad(0.1, 0.05, 0.01, 0.3, 1e-6), optim.Adagrad(0.1, maximize=True),
    optim.RMSprop(), optim.RMSprop(0.01, 0.9, 1e-6, 0.01, 0.5, True), optim.RMSprop(centered=True, maximize=True),
    optim.LBFGS(0.1, 2), optim.LBFGS(0.1, 3, 10, history_size=4, maximize=True),
    optim.LBFGS(max_iter=2, max_eval=20, line_search_fn="strong_wolfe"),
    optim.LBFGS(30, 1, 6, history_size=3, line_search_fn="strong_wolfe"),
    optim.LBFGS(0.01, 1, 4, line_search_fn="strong_wolfe", maximize=True),
]

DECAY = Both(lambda epoch: 0.9 ** epoch, "function(epoch) return 0.9 ^ epoch end")
CHAIN = Call("optim.lr_scheduler.ChainedScheduler", [schedule.ConstantLR(), schedule.ExponentialLR(0.9)])
SCHEDULERS = [
    schedule.LambdaLR(DECAY), schedule.MultiplicativeLR([DECAY]), schedule.StepLR(6),
    schedule.MultiStepLR([3, 9, 9], 0.5), schedule.ConstantLR(), schedule.LinearLR(), schedule.LinearLR(1.0, 0.0, 12),
    schedule.ExponentialLR(0.9), schedule.PolynomialLR(15, 2.0), schedule.CosineAnnealingLR(7, 0.001),
    schedule.CosineAnnealingWarmRestarts(6), schedule.CosineAnnealingWarmRestarts(2, 2, 0.001),
    schedule.OneCycleLR(0.1, 20), schedule.OneCycleLR(0.1, epochs=5, steps_per_epoch=4, anneal_strategy="linear",
                                                      three_phase=True),
    schedule.ReduceLROnPlateau("max", patience=2), schedule.ReduceLROnPlateau("min", 0.5, 1, 0.2, "abs", 2, 0.004),
    schedule.SequentialLR([schedule.LinearLR(), schedule.CosineAnnealingLR(8), schedule.StepLR(2)], [5, 13]),
    schedule.SequentialLR([schedule.LambdaLR(DECAY), schedule.CosineAnnealingWarmRestarts(3)], [4]), CHAIN,
]

BATCH = [torch.randn(40, 4)]
CASES = [
    *LAYERS,
    *(Case(lua_text(optimizer), MLP, BATCH, optimizer) for optimizer in OPTIMIZERS),
    *(Case(lua_text(scheduler), MLP, BATCH, scheduler=scheduler) for scheduler in SCHEDULERS),
    Case("Adam with OneCycleLR", MLP, BATCH, optim.Adam(), schedule.OneCycleLR(0.1, 20)),
]


def flatten(value):
    if isinstance(value, tuple):
        return [tensor for item in value for tensor in flatten(item)]
    return [] if value is None else [value]


def train(case, start_path):
    model, inputs = python_value(case.model).train(case.training), [tensor.clone() for tensor in case.inputs]
    start = {f"input.{i + 1}": x if x.is_floating_point() else x + 1 for i, x in enumerate(inputs)}
    save_file(start | model.state_dict(), start_path)
    trained = [inputs[0].requires_grad_()] if inputs[0].is_floating_point() else []
    optimizer = python_value(case.optimizer, [*model.parameters(), *trained])
    scheduler, losses, rates = python_value(case.scheduler, optimizer), [], []

    def loss_of():
        outputs = flatten(model(*inputs, **case.keywords))
        return sum((y.flatten() + torch.arange(y.numel())).cos().mean() for y in outputs)

    def closure():
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        return loss.detach()

    for _ in range(STEPS):
        rates.append(optimizer.param_groups[0]["lr"])
        losses.append(optimizer.step(closure).item())
        if scheduler:
            scheduler.step(*losses[-1:] if isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau) else ())
    model.eval()
    results = dict(model.state_dict(), losses=torch.tensor(losses), rates=torch.tensor(rates), evaluated=loss_of())
    return results | {"input": x for x in trained}


def lua_case(case):
    makers = {"model": case.model, "optimizer": case.optimizer, "scheduler": case.scheduler}
    fields = {key: Both(None, f"function(given) return {lua_text(call)} end") for key, call in makers.items() if call}
    return fields | {"keywords": case.keywords, "training": case.training}


def error_of(expected, path):
    """The largest error; infinite if Tycho gave no results, other names or shapes, or if either gave a NaN."""
    got = load_file(path) if path.exists() else {}
    if {name: x.shape for name, x in got.items()} != {name: x.shape for name, x in expected.items()}:
        return torch.inf
    errors = torch.cat([((got[name] - x).abs() / (1 + x.abs())).flatten() for name, x in expected.items()])
    return errors.nan_to_num(torch.inf).max().item()


def main(words):
    cases = [case for case in CASES if not words or any(word in case.title for word in words)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = [train(case, folder / f"start{i + 1}") for i, case in enumerate(cases)]
        plan = lua_text({"steps": STEPS, "cases": [lua_case(case) for case in cases]})
        (folder / "cases.lua").write_text(f'local tycho = require "tycho"\nreturn {plan}\n')
        subprocess.run(["tycho", Path(__file__).with_suffix(".lua"), folder], check=True)
        errors = [error_of(results, folder / f"end{i + 1}") for i, results in enumerate(expected)]
    for case, error in zip(cases, errors):
        print(f"{error:8.1e} {'ok  ' if error <= TOLERANCE else 'FAIL'} {case.title.replace('tycho.', '')}")
    failed = sum(error > TOLERANCE for error in errors)
    print(f"{len(cases)} cases of {STEPS} steps, {failed} failed; the largest error is {max(errors, default=0):.1e}")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
