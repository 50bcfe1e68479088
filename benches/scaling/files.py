"""Large inputs that are not one function. Each writes its files, and gives the arguments for spirula."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Arguments = list[str | Path]
ELEMENTS = 25_000_000


@dataclass(frozen=True)
class Input:
    write: Callable[[Path, int], Arguments]
    size: int
    exit_status: int = 0


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def dense_constant(folder: Path, size: int) -> Path:
    ty = f"memref<{size}xi32>"
    return written(
        folder / "dense.mlir",
        f"""memref.global constant @table : {ty} = dense<"0x{"0100000002000000" * (size // 2)}">
        func.func @main() -> i32 {{
          %table = memref.get_global @table : {ty}
          %last = arith.constant {size - 1} : index
          %element = memref.load %table[%last] : {ty}
          return %element : i32
        }}""",
    )


def array_in_and_out(folder: Path, size: int) -> Arguments:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({size},), }}".ljust(117) + "\n"
    array = folder / "array.npy"
    array.write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + bytes(4 * size))
    kernel = Path(__file__).resolve().parents[2] / "examples/scale.mlir"
    return ["launch", kernel, "--groups", "1", "--arg", array, "--arg", "2", "--save", folder]


def errors(folder: Path, size: int) -> Arguments:
    chunks = (f"func.func @f{k}(%x: i32) -> i64 {{\n  return %x : i32\n}}\n" for k in range(size))
    return ["opt", "--split-input-file", written(folder / "errors.mlir", "// -----\n".join(chunks))]


def kernels(folder: Path, size: int) -> Path:
    launches = (
        f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
                       threads(%i, %ty, %tz) in (%sx = %eight, %sy = %one, %sz = %one) {{
          %number = arith.constant {k} : i32
          memref.store %number, %m[%i] : memref<8xi32>
          gpu.terminator
        }}\n"""
        for k in range(size)
    )
    return written(
        folder / "kernels.mlir",
        f"""func.func @main() {{
          %one = arith.constant 1 : index
          %eight = arith.constant 8 : index
          %m = memref.alloc() : memref<8xi32>
          {"".join(launches)}
          return
        }}""",
    )


def command(source: Callable[[Path, int], Path], *arguments: str) -> Callable[[Path, int], Arguments]:
    return lambda folder, size: [*arguments, source(folder, size)]


INPUTS = {
    "elements of a constant, printed": Input(command(dense_constant, "opt"), ELEMENTS),
    "elements of a constant, run": Input(command(dense_constant, "run"), ELEMENTS),
    "elements of a `.npy` file, in and out": Input(array_in_and_out, ELEMENTS),
    "errors": Input(errors, 10_000, exit_status=1),
    "kernels, to SPIR-V": Input(command(kernels, "compile", "-o", "-"), 2_000),
    "kernels, on `cpu`": Input(command(kernels, "run"), 2_000),
    "kernels, on `spirv-cpu`": Input(command(kernels, "run", "--device=spirv-cpu"), 2_000),
    "kernels, interpreted": Input(command(kernels, "run", "--device=interpreter"), 2_000),
}
