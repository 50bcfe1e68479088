"""Runs the OpenCL port of a gpu workload on PoCL's CPU device.

    python run.py NAME

Checks the results against the first values of the workload's NAME.expected, then prints to stderr
"kernel-seconds: X" (enqueueing every launch and finishing, with the kernels already compiled) and
"compile-seconds: Y" (the build and each kernel's first launch, with the kernel cache off).
Needs pocl-cpu, pyopencl and numpy.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

os.environ.update(POCL_KERNEL_CACHE="0", PYOPENCL_NO_CACHE="1", OPENBLAS_NUM_THREADS="1")
# Left alone, LLVM stops at 256-bit vectors on CPUs that have AVX-512.
os.environ.setdefault("POCL_VECTORIZER_PREFER_VECTOR_WIDTH", "512")

import numpy as np
import pyopencl as cl

TOLERANCE = 1e-3


class Launch(NamedTuple):
    kernel: str
    groups: tuple[int, ...]
    threads: tuple[int, ...]
    args: tuple[np.ndarray, ...]


class Workload(NamedTuple):
    """The launches, and the first values that the MLIR program prints once they have run."""

    launches: list[Launch]
    printed: Callable[[], Sequence[float]]


def cover(kernel: str, extent: Sequence[int], threads: Sequence[int], *args: np.ndarray) -> Launch:
    """A launch with just enough workgroups to give each point of `extent` a thread."""
    groups = tuple(math.ceil(n / size) for n, size in zip(extent, threads, strict=True))
    return Launch(kernel, groups, tuple(threads), args)


def hashes(count: int, seed: int) -> np.ndarray:
    bits = (np.arange(count) + seed * 0x9E3779B9).astype(np.uint32) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 15) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 13


def floats(count: int, seed: int, low: float = -1.0, high: float = 1.0) -> np.ndarray:
    unit = (hashes(count, seed) >> 16).astype(np.float32) * np.float32(2**-16)
    return np.asarray(np.float32(low) + unit * (np.float32(high) - np.float32(low)))


def integers(count: int, seed: int, limit: int) -> np.ndarray:
    return np.asarray((hashes(count, seed) % limit).astype(np.int32))


def zeros(count: int, dtype: type = np.float32) -> np.ndarray:
    return np.zeros(count, dtype)


def checksums(data: np.ndarray, seed: int) -> list[float]:
    """The two sums that the programs print for a buffer. The second one depends on the order."""
    weights = hashes(data.size, seed)
    if data.dtype == np.int32:
        terms = (data, data * (weights | 1).view(np.int32))
        return [int(term.sum(dtype=np.int32)) for term in terms]
    wide = data.astype(np.float64)
    return [float(wide @ wide), float(wide @ weights.view(np.int32)) * 2**-31]


def conv2d() -> Workload:
    inputs = floats(16 * 110 * 150, 1), floats(32 * 16 * 9, 2, -0.5, 0.5), floats(32, 3, 0, 2)
    features = zeros(32 * 110 * 150)
    launch = cover("conv2d", (150, 110, 32), (16, 8, 1), *inputs, features)
    return Workload([launch] * 14, lambda: checksums(features, 100))


def histogram() -> Workload:
    bits, counts = hashes(3000017, 1), zeros(256, np.int32)
    values = ((bits & 255) * (bits >> 24)).astype(np.int32)
    launch = Launch("histogram", (256,), (256,), (values, counts))
    return Workload([launch] * 20, lambda: checksums(counts, 100))


def mandelbrot() -> Workload:
    escape = zeros(900 * 1250, np.int32)
    rows, cols = np.divmod(np.arange(escape.size), 1250)
    launch = cover("mandelbrot", (1250, 900), (8, 8), escape)
    return Workload([launch] * 3, lambda: [float((escape * w).sum()) for w in (1, rows, cols)])


def matmul() -> Workload:
    a, b, c = floats(500 * 520, 1), floats(520 * 460, 2), zeros(500 * 460)
    return Workload([cover("matmul", (460, 500), (16, 16), a, b, c)] * 3, lambda: checksums(c, 102))


def nbody() -> Workload:
    position, velocity = floats(4096 * 3, 1), floats(4096 * 3, 2, -0.5, 0.5)
    mass = floats(4096, 3, 0.0005, 0.0015)
    step = [
        cover("accelerate", (4096,), (128,), position, mass, velocity),
        cover("advance", (4096,), (128,), position, velocity),
    ]
    return Workload(step * 30, lambda: checksums(position, 100))


def prefix_scan() -> Workload:
    data, sums, totals = integers(1000003, 1, 100), zeros(1000003, np.int32), zeros(3907, np.int32)
    passes = [
        Launch("scan_blocks", (3907,), (256,), (data, sums, totals)),
        Launch("scan_totals", (1,), (256,), (totals,)),
        Launch("add_offsets", (3907,), (256,), (sums, totals)),
    ]
    return Workload(passes * 15, lambda: checksums(sums, 100))


def reduce_sum() -> Workload:
    data, partials, result = floats(4000037, 1, -0.875, 1), zeros(1024), zeros(1)
    passes = [
        Launch("partial_sums", (1024,), (256,), (data, partials)),
        Launch("final_sum", (1,), (256,), (partials, result)),
    ]
    return Workload(passes * 60, lambda: [float(result[0]), *checksums(partials, 101)])


def saxpy() -> Workload:
    x, y = floats(2000003, 1, 0, 1), floats(2000003, 2, 1, 4)
    return Workload([cover("saxpy", (x.size,), (256,), x, y)] * 80, lambda: checksums(y, 100))


def softmax() -> Workload:
    logits, probs = floats(1024 * 1000, 1, 92, 100), zeros(1024 * 1000)
    launch = Launch("softmax", (1024,), (128,), (logits, probs))
    return Workload([launch] * 60, lambda: checksums(probs, 100))


def stencil() -> Workload:
    grid, spare = floats(900 * 1100, 1), floats(900 * 1100, 1)
    pair = [cover("jacobi", (1098, 898), (32, 8), *args) for args in ((grid, spare), (spare, grid))]
    return Workload(pair * 50, lambda: checksums(grid, 102))


def transpose_tiled() -> Workload:
    src, dst = floats(1500 * 1300, 1), zeros(1500 * 1300)
    launch = Launch("transpose", (41, 47), (32, 8), (src, dst))
    return Workload([launch] * 50, lambda: checksums(dst, 102))


WORKLOADS = {
    "conv2d": conv2d,
    "histogram": histogram,
    "mandelbrot": mandelbrot,
    "matmul_naive": matmul,
    "matmul_tiled": matmul,
    "nbody": nbody,
    "prefix_scan": prefix_scan,
    "reduce_sum": reduce_sum,
    "saxpy": saxpy,
    "softmax": softmax,
    "stencil": stencil,
    "transpose_tiled": transpose_tiled,
}


def execute(queue: cl.CommandQueue, program: cl.Program, launches: Sequence[Launch]) -> float:
    """Runs the launches and updates their arrays. Returns the seconds taken, without the copies."""
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    arrays = {id(array): array for launch in launches for array in launch.args}
    buffers = {key: cl.Buffer(queue.context, flags, hostbuf=a) for key, a in arrays.items()}
    ready = []
    for name, groups, threads, args in launches:
        kernel = cl.Kernel(program, name)
        for slot, array in enumerate(args):
            kernel.set_arg(slot, buffers[id(array)])
        ready.append((kernel, tuple(n * size for n, size in zip(groups, threads)), threads))

    start = time.perf_counter()
    for kernel, grid, threads in ready:
        cl.enqueue_nd_range_kernel(queue, kernel, grid, threads)
    queue.finish()
    seconds = time.perf_counter() - start

    for key, array in arrays.items():
        cl.enqueue_copy(queue, array, buffers[key])
    return seconds


def open_queue() -> cl.CommandQueue:
    pocl = next((p for p in cl.get_platforms() if "PoCL" in p.version), None)
    if pocl is None:
        sys.exit("PoCL is not installed")
    return cl.CommandQueue(cl.Context(pocl.get_devices(cl.device_type.CPU)[:1]))


def main(workloads: Mapping[str, Callable[[], Workload]], sources: Path, results: Path) -> None:
    if len(sys.argv) != 2 or sys.argv[1] not in workloads:
        sys.exit(f"usage: run.py {{{','.join(workloads)}}}")
    name = sys.argv[1]
    source = (sources / f"{name}.cl").read_text()
    expected = (results / f"{name}.expected").read_text().split()

    queue = open_queue()

    # PoCL generates a kernel's machine code at its first launch.
    start = time.perf_counter()
    program = cl.Program(queue.context, source).build()
    compile_seconds = time.perf_counter() - start
    one_of_each = {launch.kernel: launch for launch in workloads[name]().launches}
    compile_seconds += execute(queue, program, list(one_of_each.values()))

    workload = workloads[name]()
    kernel_seconds = execute(queue, program, workload.launches)
    for got, want in zip(workload.printed(), expected):
        tolerance = 0.0 if isinstance(got, int) else TOLERANCE
        if not math.isclose(got, float(want), rel_tol=tolerance):
            sys.exit(f"{name}: got {got}, expected {want}")
    print(f"kernel-seconds: {kernel_seconds:.6f}", file=sys.stderr)
    print(f"compile-seconds: {compile_seconds:.6f}", file=sys.stderr)


if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    main(WORKLOADS, here, here / "../../programs/gpu")
