"""Makes a model run fast on the CPU at hand, with its weights in 16 bits each.

The kernels that it uses are private to PyTorch.
"""

import ctypes
import os
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import torch

from . import limits

PACKED_FOR_BATCH_SIZE = 32
MAX_CONVERTING_THREADS = 4


def has_bfloat16() -> bool:
    """Return whether the CPU computes in bfloat16. Emulated, it is far slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def fit_threads() -> None:
    """Limit PyTorch's threads to the cores that we may use, unless OMP_NUM_THREADS is set.

    PyTorch counts the machine's cores, and a quota then stalls all its threads.
    """
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > limits.cores():
        torch.set_num_threads(limits.cores())


def lay_out(model: Any) -> None:
    """Convert the model's linear layers to the 16-bit form that is fastest on this CPU."""
    if has_bfloat16():
        _pack_bfloat16(model)
    elif "fbgemm" in torch.backends.quantized.supported_engines and model.dtype.itemsize == 2:
        _pack_float16(model)


def _pack_bfloat16(model: Any) -> None:
    """Reorder each linear layer's weights for oneDNN once, as PyTorch would do at every step."""
    with suppress(AttributeError, RuntimeError):  # the model works without these kernels
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.bfloat16:
                layer.forward = _packed_forward(layer)


def _packed_forward(layer: torch.nn.Linear) -> Callable[..., torch.Tensor]:
    """Return a `forward` for the layer that uses a reordered copy of its weights."""
    kernels: Any = torch.ops.mkldnn
    packed = kernels._reorder_linear_weight(layer.weight.detach(), PACKED_FOR_BATCH_SIZE)
    linear = kernels._linear_pointwise
    bias = layer.bias

    def forward(input: torch.Tensor) -> torch.Tensor:
        return linear(input, packed, bias, "none", [], "")  # with no activation fused in

    return forward


def _pack_float16(model: Any) -> None:
    """Make the model compute in float32, but keep its linear layers' weights in float16.

    That takes half the memory of float32, and is faster for small batches.
    """

    def convert(name: str) -> None:
        """Replace the linear layer of this name with a float16 one, and free the old weights."""
        model.set_submodule(name, _Float16Linear(model.get_submodule(name)))
        _release_freed_memory()

    names = [name for name, layer in model.named_modules() if type(layer) is torch.nn.Linear]
    with ThreadPoolExecutor(min(torch.get_num_threads(), MAX_CONVERTING_THREADS)) as pool:
        list(pool.map(convert, names))  # reading the results raises any error
    model.float()


def _release_freed_memory() -> None:
    """Give back the freed blocks that glibc keeps. They come to a quarter of the weights' size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class _Float16Linear(torch.nn.Module):
    """A linear layer whose weights are float16, and whose input and output are float32."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._kernels: Any = torch.ops.quantized
        self._packed = self._kernels.linear_prepack_fp16(layer.weight.detach().float(), None)
        self.bias = layer.bias

    @property
    def weight(self) -> torch.Tensor:
        """Return the weights unpacked, for the few architectures that do not call `forward`."""
        return self._kernels.linear_unpack_fp16(self._packed)[0]

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """Apply the layer."""
        result = self._kernels.linear_dynamic_fp16(input, self._packed)
        if self.bias is None:
            return result
        return result + self.bias
