"""A language model with 8-bit weights, whose linear layers OpenVINO multiplies on the processor.

The rest stays transformers' own model, so any architecture works, and one search serves both a
processor and a GPU. OpenVINO's converter of whole models needs an older transformers.
"""

import functools
import logging
import mmap
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disentext.files import atomic_write, cache_dir, using_cache

log = logging.getLogger(__name__)

ZERO = 128  # The byte that stands for a weight of 0.
GROUP = 128  # So many of a token's activations share a scale, so an outlier spoils only these.
ROWS = 64  # Tokens in one product. More are no faster, and each layer keeps room for its largest.


class QuantisedLinear(nn.Module):
    """A linear layer of bytes, with a scale for each row of `weights`."""

    def __init__(self, weights: np.ndarray, scales: np.ndarray, bias: Tensor | None) -> None:
        super().__init__()
        core = _core()
        import openvino
        from openvino import opset13 as op

        self.bias, (self.out_features, size) = bias, weights.shape
        inputs = op.parameter([-1, size], np.float32)
        stored = op.constant(weights, shared_memory=True), op.constant(np.uint8([[ZERO]]))
        centred = op.subtract(*(op.convert(part, np.float32) for part in stored))
        product = op.matmul(inputs, op.multiply(centred, op.constant(scales)), False, True)
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": GROUP,
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(openvino.Model([product], [inputs]), "CPU", settings)
        self.product = compiled.create_infer_request()
        self(torch.zeros(1, size))  # The first product copies the weights into its own layout.

    def forward(self, inputs: Tensor) -> Tensor:
        import openvino

        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous()
        outputs = rows.new_empty(*inputs.shape[:-1], self.out_features)
        for part, out in zip(
            rows.split(ROWS), outputs.view(len(rows), -1).split(ROWS), strict=True
        ):
            self.product.set_input_tensor(openvino.Tensor(part.numpy(), shared_memory=True))
            out.copy_(torch.from_numpy(self.product.infer(share_outputs=True)[0]))
        return outputs if self.bias is None else outputs + self.bias


@functools.cache
def _core() -> Any:
    # OpenVINO's converter would report each import of the library to its makers.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()


def quantised(load: Callable[[], Any], key: str) -> Any:
    """The model that `load` maps from its files, in 8 bits. These are cached under `key`."""
    file = cache_dir() / "quantised" / f"{key}.bin"
    if not file.exists():
        log.info("Storing the writer's weights in 8 bits, which is done once: %s", file)
        with using_cache():
            _store(load(), file)
    model, place = load(), 0
    with file.open("rb") as stream:
        mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)
    for path, layer in _linear_layers(model):
        rows, size = layer.weight.shape
        scales = np.frombuffer(mapped, np.float32, rows, place).reshape(rows, 1)
        weights = np.frombuffer(mapped, np.uint8, rows * size, place + scales.nbytes)
        place += scales.nbytes + weights.nbytes
        bias = None if layer.bias is None else layer.bias.detach().float()
        model.set_submodule(path, QuantisedLinear(weights.reshape(rows, size), scales, bias))
        mapped.madvise(mmap.MADV_DONTNEED)  # Or the process would hold the weights twice.
    # The table of token vectors is large and little of it is read, so it stays in its file.
    table = model.get_input_embeddings()
    table.register_forward_hook(lambda module, ids, vectors: vectors.float())
    for weight in model.parameters():
        if weight is not table.weight:
            weight.data = weight.data.float()
    return model


def _linear_layers(model: nn.Module) -> list[tuple[str, nn.Linear]]:
    return [(path, part) for path, part in model.named_modules() if type(part) is nn.Linear]


def _store(model: nn.Module, file: Path) -> None:
    """Each layer's scales and then its bytes, rounded to the nearest."""
    with atomic_write(file) as stream:
        for _, layer in _linear_layers(model):
            blocks = layer.weight.detach().split(256)
            scales = [
                rows.abs().amax(1, keepdim=True).float().clamp(min=1e-9) / 127 for rows in blocks
            ]
            stream.write(torch.cat(scales).numpy().tobytes())
            for rows, scale in zip(blocks, scales, strict=True):
                stream.write((rows / scale + ZERO).round().byte().numpy().tobytes())
