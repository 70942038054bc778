"""One float32 LSTM layer, whose input is as wide as its state. torch's LSTM has no peepholes.

A call is the forward pass and the gradients of the weights, unless `backward` is false.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from perfdb.harness import Work, case

SMALL = {"steps": 20, "batch": 32, "units": 64}
LAYERS = {"steps": 50, "batch": 256, "units": [128, 256, 512], "backward": [False, True]}
SMALL_LAYERS = SMALL | {"backward": [False, True]}
HALVES = {"method": ["packed", "sliced"]}
LAYOUTS = {"state": ["tuple", "concatenated"]}
OFFLOADS = {"offload": [False, True]}


class Unrolled(nn.Module):
    """A Python loop over an LSTM cell."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(units, units)

    def forward(self, inputs: Tensor) -> Tensor:
        state, outputs = None, []
        for step in inputs.unbind():
            state = self.cell(step, state)
            outputs.append(state[0])
        return torch.stack(outputs)


class Concatenated(Unrolled):
    """The same, with both halves of the state carried in one tensor."""

    def forward(self, inputs: Tensor) -> Tensor:
        state, outputs = inputs.new_zeros(inputs.shape[1], 2 * inputs.shape[2]), []
        for step in inputs.unbind():
            hidden, memory = self.cell(step, state.chunk(2, dim=1))
            state = torch.cat([hidden, memory], dim=1)
            outputs.append(hidden)
        return torch.stack(outputs)


class Fused(nn.Module):
    """`nn.LSTM`, which is oneDNN's kernel on a CPU and cuDNN's on a GPU."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(units, units)

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Any:
        if lengths is None:
            return self.lstm(inputs)[0]
        return self.lstm(pack_padded_sequence(inputs, lengths, enforce_sorted=False))[0].data


@case(grid=LAYERS, smoke=SMALL_LAYERS, tags=["lstm"])
def lstm_unrolled(steps: int, batch: int, units: int, backward: bool, device: str) -> Work:
    model, inputs = _init_model(Unrolled(units), steps, batch, units, device)
    return _work(model, lambda: model(inputs), steps * batch, backward)


@case(grid=LAYERS, smoke=SMALL_LAYERS, tags=["lstm"])
def lstm_fused(steps: int, batch: int, units: int, backward: bool, device: str) -> Work:
    model, inputs = _init_model(Fused(units), steps, batch, units, device)
    return _work(model, lambda: model(inputs), steps * batch, backward)


@case(grid={"steps": 50, "batch": 256, "units": [128, 256]}, smoke=SMALL, tags=["lstm"])
def lstm_ragged(steps: int, batch: int, units: int, device: str) -> Work:
    """Sequences of random lengths, packed. Packing refuses a length of zero."""
    model, inputs = _init_model(Fused(units), steps, batch, units, device)
    lengths = torch.randint(1, steps + 1, (batch,))
    return _work(model, lambda: model(inputs, lengths), int(lengths.sum()))


@case(grid={"steps": 50, "batch": 128, "units": 256} | HALVES, smoke=SMALL | HALVES, tags=["lstm"])
def half_length(steps: int, batch: int, units: int, method: str, device: str) -> Work:
    """Sequences that fill half of their steps: given with their lengths, or cut beforehand."""
    model, inputs = _init_model(Fused(units), steps, batch, units, device)
    half = steps // 2
    arguments = (inputs, torch.full((batch,), half)) if method == "packed" else (inputs[:half],)
    return _work(model, lambda: model(*arguments), half * batch)


@case(
    grid={"steps": 50, "batch": [16, 128], "units": [16, 128]} | LAYOUTS,
    smoke=SMALL | LAYOUTS,
    tags=["lstm"],
)
def state_layout(steps: int, batch: int, units: int, state: str, device: str) -> Work:
    layer = Unrolled(units) if state == "tuple" else Concatenated(units)
    model, inputs = _init_model(layer, steps, batch, units, device)
    return _work(model, lambda: model(inputs), steps * batch)


@case(
    grid={"steps": 100, "batch": [256, 512], "units": [128, 256, 512]} | OFFLOADS,
    smoke=SMALL | OFFLOADS,
    devices=["cuda"],
    tags=["lstm"],
)
def memory_offload(steps: int, batch: int, units: int, offload: bool, device: str) -> Work:
    """What the backward pass needs is kept on the GPU, or sent to pinned host memory."""
    model, inputs = _init_model(Unrolled(units), steps, batch, units, device)
    weights = {weight.data_ptr() for weight in model.parameters()}
    to_host = torch.autograd.graph.save_on_cpu(pin_memory=True)

    # Left to itself, save_on_cpu copies the weights as well, once for every step.
    def pack(tensor: Tensor) -> Any:
        return tensor if tensor.data_ptr() in weights else to_host.pack_hook(tensor)

    def unpack(saved: Any) -> Any:
        return saved if isinstance(saved, Tensor) else to_host.unpack_hook(saved)

    def forward() -> Any:
        hooks = torch.autograd.graph.saved_tensors_hooks(pack, unpack)
        with hooks if offload else contextlib.nullcontext():
            return model(inputs)

    return _work(model, forward, steps * batch)


@case(
    grid={"steps": [1, 25, 50], "batch": 512, "units": 512, "tracer": ["make_fx", "export"]},
    smoke={"steps": 3, "batch": 32, "units": 64, "tracer": ["make_fx", "export"]},
    tags=["graph"],
)
def graph_creation(steps: int, batch: int, units: int, tracer: str) -> Work:
    """One trace of the unrolled forward pass. Eager mode builds no graph ahead of a run."""
    from torch.fx.experimental.proxy_tensor import make_fx

    model, inputs = _init_model(Unrolled(units), steps, batch, units, "cpu")
    weights = dict(model.named_parameters())

    def forward(weights: dict[str, Tensor], inputs: Tensor) -> Any:
        return torch.func.functional_call(model, weights, (inputs,))

    def trace() -> object:
        if tracer == "export":
            return torch.export.export(model, (inputs,))
        return make_fx(forward, tracing_mode="fake")(weights, inputs)

    return Work(trace, track_memory=False)


def _init_model(
    model: nn.Module, steps: int, batch: int, units: int, device: str
) -> tuple[nn.Module, Tensor]:
    for weight in model.parameters():
        nn.init.uniform_(weight, -0.01, 0.01)
    return model.to(device), torch.randn(steps, batch, units, device=device)


def _work(
    model: nn.Module, forward: Callable[[], Tensor], tokens: int, backward: bool = True
) -> Work:
    weights = list(model.parameters())

    def train() -> object:
        outputs = forward()
        return outputs, torch.autograd.grad(outputs.sum(), weights)

    return Work(train if backward else torch.no_grad()(forward), amount=tokens)
