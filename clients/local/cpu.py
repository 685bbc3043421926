"""Lays a model's weights out for the CPU at hand, in 16 bits each. The kernels are private to PyTorch."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import torch

from . import limits, memory


def has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and several times slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def fit_threads() -> None:
    """Use no more threads than we have cores. PyTorch counts the machine's, and a quota then stalls them all."""
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > limits.cores():
        torch.set_num_threads(limits.cores())


def lay_out(model: Any) -> None:
    if has_bfloat16():
        _pack(model)
    elif "fbgemm" in torch.backends.quantized.supported_engines and model.dtype.itemsize == 2:
        _widen(model)


def _pack(model: Any) -> None:
    """Once. PyTorch otherwise does so at every step."""
    kernels: Any = torch.ops.mkldnn
    with suppress(AttributeError, RuntimeError):  # the model works without them
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.bfloat16:
                packed = kernels._reorder_linear_weight(layer.weight.detach(), 32)
                linear = kernels._linear_pointwise
                layer.forward = lambda input, w=packed, b=layer.bias, f=linear: f(
                    input, w, b, "none", [], ""
                )


def _widen(model: Any) -> None:
    """Compute in float32, but keep the linear layers in float16: half the memory, and faster for small batches."""

    def narrow(name: str) -> None:
        model.set_submodule(name, _HalfLinear(model.get_submodule(name)))
        memory.release_freed()

    with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        list(
            pool.map(
                narrow,
                [name for name, layer in model.named_modules() if type(layer) is torch.nn.Linear],
            )
        )
    model.float()


class _HalfLinear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._kernels: Any = torch.ops.quantized
        self._packed = self._kernels.linear_prepack_fp16(layer.weight.detach().float(), None)
        self.bias = layer.bias

    @property
    def weight(self) -> torch.Tensor:
        """For the few architectures that go past `forward`."""
        return self._kernels.linear_unpack_fp16(self._packed)[0]

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        result = self._kernels.linear_dynamic_fp16(input, self._packed)
        return result if self.bias is None else result + self.bias
