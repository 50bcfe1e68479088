from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias, TypedDict, Unpack, final

import numpy as np
from numpy.typing import NDArray

from . import Writing

__version__: str

_Extent: TypeAlias = int | Sequence[int]

class _Options(TypedDict, total=False):
    device: str
    optimization: int
    threads: int
    cpu: str
    fast_math: bool
    memory_limit: int
    timeout: float
    subgroup_size: int
    symbols: Mapping[str, Callable[..., Any] | Writing]

@final
class Engine:
    def __new__(cls, source: object, **options: Unpack[_Options]) -> Self: ...
    def __getitem__(self, name: str, /) -> Function: ...
    @property
    def names(self) -> list[str]: ...

@final
class Function:
    def __call__(self, *arguments: object) -> Any: ...  # noqa: ANN401
    @property
    def signature(self) -> str: ...

@final
class Kernels:
    def __new__(
        cls,
        source: object,
        *,
        trust: bool = False,
        spec: dict[str | int, bool | int | float] | None = None,
        robust: bool = False,
        **options: Unpack[_Options],
    ) -> Self: ...
    def __getitem__(self, name: str, /) -> Kernel: ...
    @property
    def names(self) -> list[str]: ...

@final
class Kernel:
    def launch(
        self, groups: _Extent, *arguments: object, block: _Extent | None = None, shared_bytes: int | None = None
    ) -> None: ...
    @property
    def signature(self) -> str: ...

@final
class Buffer:
    def __new__(cls, array: object, device: str = "cpu") -> Self: ...
    def read(self) -> NDArray[Any]: ...
    def write(self, array: object) -> None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

@final
class Spirv:
    @property
    def binary(self) -> bytes: ...
    @property
    def reflection(self) -> dict[str, Any]: ...

def compile(
    source: object,
    *,
    target: str | None = None,
    kernel: str | None = None,
    checks: bool = False,
    fast_math: bool = False,
    workgroup_size: _Extent | None = None,
) -> Spirv: ...
def opt(source: object, pipeline: str = "") -> str: ...
def devices() -> list[str]: ...
def run_command(words: Sequence[str]) -> int: ...
