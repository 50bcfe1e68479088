"""Runs MLIR programs on NumPy arrays, on CPUs and GPUs.

`Engine` calls a program's functions, `Kernels` launches its kernels, `compile` writes those as SPIR-V, and `opt` runs
passes. Each takes text, a path, or any object whose `str` is MLIR.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._native import Buffer, Engine, Function, Kernel, Kernels, Spirv, __version__, compile, devices, opt
from .errors import (
    CancelledError,
    DeviceLostError,
    Error,
    FaultError,
    HostFunctionError,
    InvalidArgumentError,
    InvalidIrError,
    OutOfBoundsError,
    OutOfMemoryError,
    StackOverflowError,
    TimedOutError,
    UnsupportedError,
)

__all__ = [
    "Buffer",
    "CancelledError",
    "DeviceLostError",
    "Engine",
    "Error",
    "FaultError",
    "Function",
    "HostFunctionError",
    "InvalidArgumentError",
    "InvalidIrError",
    "Kernel",
    "Kernels",
    "OutOfBoundsError",
    "OutOfMemoryError",
    "Spirv",
    "StackOverflowError",
    "TimedOutError",
    "UnsupportedError",
    "Writing",
    "__version__",
    "compile",
    "devices",
    "opt",
]


@dataclass(frozen=True)
class Writing:
    """Marks a function in `symbols` that changes the arrays that it is given. Any other gets read-only ones."""

    function: Callable[..., Any]
