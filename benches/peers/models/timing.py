"""What the peers that run a model share."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np


def arrays(model: Path, role: str) -> list[np.ndarray]:
    """The inputs ("in") or PyTorch's results ("out")."""
    return [np.load(path) for path in sorted(model.parent.glob(f"{model.stem}.{role}?.npy"))]


def check(model: Path, results: Sequence[np.ndarray]) -> None:
    for result, expected in zip(results, arrays(model, "out"), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3 * np.sqrt(np.mean(expected**2)))


def fastest_call(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 10 or sum(times) < 0.5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def report(compiling: float, running: float) -> None:
    print(f"compile-seconds: {compiling:.6f}\nrun-seconds: {running:.6f}", file=sys.stderr, flush=True)
