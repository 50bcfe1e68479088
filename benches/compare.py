#!/usr/bin/env python3
"""Prints spirula beside its peers, as Markdown tables. A ratio above 1 means that spirula is ahead.

Run `benches/peers/install --pocl --models` once, and use a quiet machine. The commands of a row take turns,
and each counts with its best round. A program that prints the wrong thing stops the comparison.
"""

import argparse
import math
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import shaders

BENCHES = Path(__file__).resolve().parent
PEERS = BENCHES / "peers"
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spirula-peers"
UPSTREAM_TO_SPIRV = (
    "--pass-pipeline=builtin.module("
    "spirv-attach-target{ver=v1.3 caps=Shader exts=SPV_KHR_storage_buffer_storage_class},"
    "convert-math-to-spirv,"
    "test-convert-to-spirv{convert-gpu-modules=true nest-in-gpu-module=true "
    "run-signature-conversion=false run-vector-unrolling=false},"
    "gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary)"
)

AVX2 = ("--cpu", "avx2")

# An entry point with which `mlir-runner` reports the time of `main` alone.
CLOCKED = """
func.func private @rtclock() -> f64
func.func @clocked() {
  %before = call @rtclock() : () -> f64
  call @main() : () -> ()
  %after = call @rtclock() : () -> f64
  %elapsed = arith.subf %after, %before : f64
  vector.print str "run-seconds: "
  vector.print %elapsed : f64
  return
}
"""

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    """What one process printed and took. `seconds` has "wall", and each "NAME-seconds: X" it reported."""

    output: str
    seconds: dict[str, float]
    megabytes: float


def run(command: Command) -> Run | None:
    """None if the command fails."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), number) for number, file in ((1, output), (2, errors))]
        start = time.perf_counter()
        child = os.posix_spawnp(command[0], tuple(command), os.environ, file_actions=streams)
        _, status, usage = os.wait4(child, 0)
        seconds = {"wall": time.perf_counter() - start}
        output.seek(0)
        errors.seek(0)
        printed = output.read(1 << 16)
        seconds |= {name: float(value) for name, value in re.findall(r"(\w+)-seconds:\s+(\S+)", printed + errors.read())}
        return None if status else Run(printed, seconds, usage.ru_maxrss / 1024)


def best_of(rounds: int, *commands: Command) -> list[Run | None]:
    """For each command its least time of each kind, or None if it ever fails."""

    def least(runs: Sequence[Run | None]) -> Run | None:
        good = [one for one in runs if one]
        if len(good) < len(runs):
            return None
        seconds = {kind: min(one.seconds[kind] for one in good) for kind in good[0].seconds}
        return Run(good[0].output, seconds, good[0].megabytes)

    laps = [[run(command) for command in commands] for _ in range(rounds)]
    return [least(runs) for runs in zip(*laps, strict=True)]


def working(result: Run | None, what: object) -> Run:
    return result or sys.exit(f"{what} failed")


def correct(result: Run | None, program: Path) -> Run:
    """Floats may differ a little, as a GPU's math functions do."""
    ran = working(result, program)
    numbers = [re.findall(r"-?[\d.]+(?:e[-+]?\d+)?", text) for text in (ran.output, expected(program))]
    if len(numbers[0]) != len(numbers[1]) or not all(
        math.isclose(float(got), float(wanted), rel_tol=1e-3) for got, wanted in zip(*numbers, strict=True)
    ):
        sys.exit(f"{program} printed the wrong thing")
    return ran


def expected(program: Path) -> str:
    return program.with_suffix(".expected").read_text()


class Table:
    """Prints rows as they come, and the geometric mean of each column of ratios at the end."""

    def __init__(self, title: str, times: Sequence[str], ratios: Sequence[str]) -> None:
        self.blanks = len(times)
        self.ratios: list[list[float]] = [[] for _ in ratios]
        print(f"\n| {title} | {' | '.join([*times, *ratios])} |\n|---|{'---:|' * (len(times) + len(ratios))}")

    def row(self, name: str, seconds: Sequence[float], ratios: Sequence[float | None]) -> None:
        for column, ratio in zip(self.ratios, ratios, strict=True):
            column.extend([ratio] if ratio else [])
        cells = [f"{it * 1e3:.{1 if it > 1e-2 else 2}f} ms" for it in seconds] + [
            f"{it:.2f}" if it else "" for it in ratios
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    def close(self) -> None:
        means = [f"**{geometric_mean(column):.2f}**" if column else "" for column in self.ratios]
        print(f"| **geometric mean** | {' | '.join([''] * self.blanks + means)} |")


def ratio(theirs: Run | None, ours: Run, kind: str) -> float | None:
    return theirs.seconds[kind] / ours.seconds[kind] if theirs else None


@dataclass(frozen=True)
class Comparison:
    spirula: Path
    scratch: Path
    only: str
    rounds: int
    threads: int

    def programs(self, *folders: str | Path, suffix: str = "mlir") -> list[Path]:
        paths = [path for folder in folders for path in (BENCHES / "programs" / folder).glob(f"*.{suffix}")]
        return sorted((path for path in paths if self.only in path.stem), key=lambda path: path.stem)

    def compile(self) -> None:
        table = Table("whole process", ["spirula", "MLIR"], ["speed", "memory"])
        opt = ["mlir-opt-22", "--verify-each=false"]
        jobs: dict[str, tuple[Command, Command]] = {
            "to SPIR-V": (["compile", "-o", self.scratch / "out.spv"], [*opt, UPSTREAM_TO_SPIRV]),
            "run": (["run"], [PEERS / "upstream-run", "--O0"]),
            "parse and print": (["opt"], opt),
            "canonicalize and cse": (["opt", "--canonicalize", "--cse"], [*opt, "--canonicalize", "--cse"]),
        }
        for job, kind, ops in (
            ("to SPIR-V", "kernels", 100),
            ("run", "functions", 100),
            ("parse and print", "kernels", 100_000),
            ("canonicalize and cse", "functions", 100_000),
            ("to SPIR-V", "kernels", 100_000),
            ("to SPIR-V", "one-kernel", 100_000),
            ("run", "functions", 100_000),
            ("run", "one-function", 20_000),
        ):
            source = self.scratch / "generated.mlir"
            with source.open("w") as file:
                subprocess.run([PEERS / "generate_module.py", kind, str(ops)], stdout=file, check=True)
            rounds = self.rounds * (5 if ops < 1000 else 1)
            results = best_of(rounds, [self.spirula, *jobs[job][0], source], [*jobs[job][1], source])
            ours, theirs = (working(result, job) for result in results)
            # A small process reports the memory of the Python that started it.
            memory = theirs.megabytes / ours.megabytes if ops >= 100_000 else None
            times = [ours.seconds["wall"], theirs.seconds["wall"]]
            table.row(f"{job}: {ops:,} ops, {kind.replace('-', ' ')}", times, [ratio(theirs, ours, "wall"), memory])
        table.close()

    def kernels(self) -> None:
        table = Table("kernels on `cpu`", ["compile", "run"], ["PoCL", "with avx2", "unchecked"])
        for program in self.programs("gpu", "kernels"):
            command: Command = [self.spirula, "run", "--time", program]
            has_plan = program.with_suffix(".json").exists()
            port: Command = [PEERS / "pocl/run_plan.py", program] if has_plan else [PEERS / "pocl/run.py", program.stem]
            pocl: Command = [INSTALLED / "pocl/bin/python", "-B", *port]
            *results, theirs = best_of(self.rounds, command, [*command, *AVX2], [*command, "--unchecked"], pocl)
            ours, avx2, unchecked = (correct(result, program) for result in results)
            speeds = [ratio(theirs, ours, "kernel"), ratio(theirs, avx2, "kernel"), ratio(unchecked, ours, "kernel")]
            table.row(program.stem, [ours.seconds["compile"], ours.seconds["kernel"]], speeds)
        table.close()

    def shaders(self) -> None:
        table = Table("shaders on `cpu`", ["compile", "run"], ["lavapipe", "with avx2"])
        for shader in self.programs("shaders", suffix="comp"):
            launch = shaders.prepare(shader, INSTALLED / "vulkan/bin/glslang", self.scratch)
            command: Command = [self.spirula, "launch", "--time", *launch.arguments, "--save"]
            on_cpu, on_vulkan = self.scratch / "cpu", self.scratch / "vulkan"
            commands = [*command, on_cpu, *AVX2], [*command, on_cpu], [*command, on_vulkan, "--device", "vulkan"]
            avx2, ours, theirs = (working(result, shader) for result in best_of(self.rounds, *commands))
            if not launch.agree(on_cpu, on_vulkan):
                sys.exit(f"{shader} has another result on lavapipe")
            speeds = [ratio(theirs, ours, "kernel"), ratio(theirs, avx2, "kernel")]
            table.row(shader.stem, [ours.seconds["compile"], ours.seconds["kernel"]], speeds)
        table.close()

    def levels(self) -> None:
        table = Table("kernels on one thread", ["baseline"], ["avx2", "avx512"])
        for program in self.programs("gpu", "kernels"):
            command: list[str | Path] = [self.spirula, "run", "--time", "--threads", "1", program, "--cpu"]
            result, *wider = best_of(self.rounds, [*command, "baseline"], [*command, "avx2"], [*command, "avx512"])
            narrow = correct(result, program)
            # A level that the processor lacks is refused.
            speeds = [ratio(narrow, correct(one, program), "kernel") if one else None for one in wider]
            table.row(program.stem, [narrow.seconds["kernel"]], speeds)
        table.close()

    def vulkan(self) -> None:
        table = Table("kernels on `vulkan`", ["run"], ["MLIR's SPIR-V", "unchecked"])
        for program in self.programs("gpu"):
            command: Command = [self.spirula, "run", "--time", "--device", "vulkan", program]
            upstream: Command = [PEERS / "upstream-vulkan", program]
            result, *others = best_of(self.rounds, command, upstream, [*command, "--unchecked"])
            ours = correct(result, program)
            table.row(program.stem, [ours.seconds["kernel"]], [ratio(other, ours, "kernel") for other in others])
        table.close()

    def host(self) -> None:
        table = Table("host code", ["compile", "run"], ["LLVM -O3", "on one thread", "and with avx2", "unchecked"])
        for program in self.programs("host"):
            clocked = self.scratch / "clocked.mlir"
            clocked.write_text(program.read_text() + CLOCKED)
            command: Command = [self.spirula, "run", "--time", program]
            *results, theirs = best_of(
                self.rounds,
                command,
                [*command, "--threads", "1"],
                [*command, "--threads", "1", *AVX2],
                [*command, "--unchecked"],
                [PEERS / "upstream-run", "-e", "clocked", clocked],
            )
            ours, single, avx2, unchecked = (correct(result, program) for result in results)
            llvm = working(theirs, program)
            ratios = [*(ratio(llvm, one, "run") for one in (ours, single, avx2)), ratio(unchecked, ours, "run")]
            table.row(program.stem, [ours.seconds["compile"], ours.seconds["run"]], ratios)
        table.close()

    def models(self) -> None:
        threads = str(self.threads)
        ratios = ["IREE", "onnxruntime", "IREE's compile time"]
        table = Table(f"models on {threads} of the cores", ["compile", "call"], ratios)
        for model in self.programs(INSTALLED / "models"):
            command: list[str | Path] = [self.spirula, "run", model, "--time", "--repeat", "30", "--threads", threads]
            for flag, role in ("--arg", "in"), ("--expect", "out"):
                arrays = sorted(model.parent.glob(f"{model.stem}.{role}?.npy"))
                command += [word for array in arrays for word in (flag, array)]
            python: list[str | Path] = [INSTALLED / "torch/bin/python", "-B"]
            peers: list[Command] = [
                [*python, PEERS / f"models/{it}_peer.py", model, threads] for it in ("iree", "onnx")
            ]
            result, iree, onnx = best_of(self.rounds, [*command, "--tolerance", "1e-3"], *peers)
            ours = working(result, model)
            speeds = [ratio(iree, ours, "run"), ratio(onnx, ours, "run"), ratio(iree, ours, "compile")]
            table.row(model.stem, [ours.seconds["compile"], ours.seconds["run"]], speeds)
        table.close()


TABLES: dict[str, Callable[[Comparison], None]] = {
    table.__name__: table
    for table in (
        Comparison.compile,
        Comparison.kernels,
        Comparison.shaders,
        Comparison.levels,
        Comparison.vulkan,
        Comparison.host,
        Comparison.models,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="by default, all")
    parser.add_argument("--only", default="", help="keep the programs whose name contains this")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for the models; by default, all")
    parser.add_argument("--bin", type=Path, help="by default, a fresh release build")
    arguments = parser.parse_args()
    if not arguments.bin:
        subprocess.run(["cargo", "build", "--release"], cwd=BENCHES.parent, check=True)
    spirula = (arguments.bin or BENCHES.parent / "target/release/spirula").resolve()
    lavapipe = INSTALLED / f"vulkan/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"
    os.environ.setdefault("VK_DRIVER_FILES", str(lavapipe))
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.table or TABLES:
            TABLES[name](Comparison(spirula, Path(scratch), arguments.only, arguments.rounds, arguments.threads))


if __name__ == "__main__":
    main()
