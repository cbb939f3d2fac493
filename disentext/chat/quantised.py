"""A language model with 8-bit weights, whose linear layers OpenVINO multiplies on the processor.

The rest stays transformers' own model, so any architecture works, and one search serves both a
processor and a GPU. OpenVINO's converter of whole models needs an older transformers.
"""

import logging
import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disentext.files import atomic_write, cache_dir, digest, using_cache

# OpenVINO's converter would report each import of the library to its makers.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
import openvino  # noqa: E402
from openvino import opset13 as op  # noqa: E402

log = logging.getLogger(__name__)

ZERO = 128  # The byte that stands for a weight of 0.
ROWS = 64  # Tokens in one product. More are no faster, and each layer keeps room for its largest.
SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",
    # So many of a token's activations share a scale, so an outlier spoils only these.
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128,
    "ENABLE_CPU_PINNING": False,
    # By default each layer keeps a kernel for every number of rows, which costs over a gigabyte.
    "CPU_RUNTIME_CACHE_CAPACITY": 2,
}
PAGE = 4096  # Each layer begins on a page of the file, after a page that holds its size.


class QuantisedLinear(nn.Module):
    """Stands for a linear `layer`, whose product OpenVINO has `compiled`."""

    def __init__(self, layer: nn.Linear, compiled: Any) -> None:
        super().__init__()
        self.bias, self.out_features = layer.bias, layer.out_features
        self.product = compiled.create_infer_request()
        self(torch.zeros(1, layer.in_features))  # It copies the weights into its own layout.

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        products = np.empty((len(rows), self.out_features), np.float32)
        for start in range(0, len(rows), ROWS):
            part = slice(start, start + ROWS)
            # A copy, since the layer holds on to its input, and would then keep all the rows.
            self.product.set_input_tensor(openvino.Tensor(rows[part]))
            products[part] = self.product.infer(share_outputs=True)[0]
        outputs = torch.from_numpy(products).view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias


def quantised(load: Callable[[], Any], key: object) -> Any:
    """The model that `load` maps from its files, in 8 bits. These are cached under `key`."""
    core = openvino.Core()
    # Machines that share a cache may differ, and a compiled layer needs the same instructions.
    sample = core.compile_model(_product(torch.ones(1, 1)), "CPU", SETTINGS)
    compiled_for = sample.get_property("RUNTIME_REQUIREMENTS")
    file = cache_dir() / "quantised" / f"{digest(key, compiled_for)}.bin"
    if not file.exists():
        log.info("Storing the model in 8 bits, which is done once: %s", file)
        with using_cache(), atomic_write(file) as stream:
            for _, layer in _linear_layers(load()):
                blob = (
                    core.compile_model(_product(layer.weight.detach()), "CPU", SETTINGS)
                    .export_model()
                    .getvalue()
                )
                stream.writelines([len(blob).to_bytes(PAGE), blob, bytes(-len(blob) % PAGE)])
            del layer  # Its weights would keep the model's files in memory.

    model, settings = load(), SETTINGS | {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
    with file.open("rb") as stored:
        model.mapped = mapped = mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_COPY)
    for path, layer in _linear_layers(model):
        size = int.from_bytes(mapped.read(PAGE))
        blob = np.frombuffer(mapped, np.uint8, size, mapped.tell())
        mapped.seek(size + -size % PAGE, 1)
        compiled = core.import_model(openvino.Tensor(blob, shared_memory=True), "CPU", settings)
        model.set_submodule(path, QuantisedLinear(layer, compiled))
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


def _product(weights: Tensor) -> Any:
    """The product with a matrix, each row of which is rounded to bytes on a scale of its own."""
    scales = torch.maximum(weights.amax(1), -weights.amin(1)).float().clamp(min=1e-9)[:, None] / 127
    blocks = zip(weights.split(256), scales.split(256), strict=True)
    rounded = torch.cat([(rows / scale + ZERO).round().byte() for rows, scale in blocks])
    stored = (
        op.constant(rounded.numpy(), shared_memory=True),
        op.constant(np.full((1, 1), ZERO, np.uint8)),
    )
    centred = op.subtract(*(op.convert(part, np.float32) for part in stored))
    inputs = op.parameter([-1, weights.shape[1]], np.float32)
    product = op.matmul(inputs, op.multiply(centred, op.constant(scales.numpy())), False, True)
    return openvino.Model([product], [inputs])
