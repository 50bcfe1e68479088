#!/usr/bin/env python3
"""Prints how spirula's time grows with its input, as Markdown tables.

Each cell has the processor time of whole processes in milliseconds, and how many times that is of
the time for a tenth of the size. Linear is 10, or less where starting the process counts.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from files import INPUTS, Input
from shapes import SHAPES, Shape

ROOT = Path(__file__).resolve().parents[2]
MAX_SECONDS = 60
OTHER_PASSES = (
    "--mem2reg --cse --loop-invariant-code-motion --lift-cf-to-scf --simplify --inline --symbol-dce --convert-scf-to-cf"
)


@dataclass(frozen=True)
class Job:
    """Commands of which each reads the output of the one before. The first `untimed` only prepare."""

    commands: Sequence[str]
    in_kernel: bool = False
    calls: int = 1
    untimed: int = 0


JOBS = {
    "print": Job(["opt"]),
    "canonicalize": Job(["opt --canonicalize"]),
    "other passes": Job([f"opt {OTHER_PASSES}"]),
    "interpreter": Job(["run --device=interpreter"]),
    "host": Job(["run"]),
    "hot host": Job(["run"], calls=2),
    "to C++": Job(["opt --convert-to-emitc", "translate --mlir-to-cpp"]),
    "cpu": Job(["run"], in_kernel=True),
    "to SPIR-V": Job(["compile -o -"], in_kernel=True),
    "from SPIR-V": Job(["compile -o -", "translate --deserialize-spirv"], in_kernel=True, untimed=1),
    "spirv-cpu": Job(["run --device=spirv-cpu"], in_kernel=True),
}


class Unfinished(Exception):
    """Says what to print in place of a time."""


@dataclass(frozen=True)
class Meter:
    spirula: Path
    scratch: Path
    divisor: int

    def seconds(self, arguments: Sequence[str | Path], output: Path, exit_status: int = 0) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        try:
            with output.open("w") as file:
                command = [self.spirula, *arguments]
                done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, timeout=MAX_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise Unfinished("too slow") from None
        if done.returncode != exit_status:
            print(done.stderr.decode().partition("\n")[0], file=sys.stderr)
            raise Unfinished("refused" if done.returncode == 1 else "crashed")
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def job_seconds(self, shape: Shape, job: Job, size: int) -> float:
        files = [self.scratch / f"step{step}" for step in range(len(job.commands) + 1)]
        files[0].write_text(shape.in_kernel(size) if job.in_kernel else shape.on_host(size, job.calls))
        times = [self.seconds([*it.split(), files[step]], files[step + 1]) for step, it in enumerate(job.commands)]
        return sum(times[job.untimed :])

    def input_seconds(self, large: Input, size: int) -> float:
        return self.seconds(large.write(self.scratch, size), self.scratch / "output", large.exit_status)

    def cell(self, size: int, seconds: Callable[[int], float]) -> str:
        try:
            small, large = seconds(size // self.divisor // 10), seconds(size // self.divisor)
        except Unfinished as reason:
            return str(reason)
        return f"{large * 1e3:,.0f} ×{large / small:.0f}"

    def shapes(self, names: Sequence[str], jobs: Sequence[str]) -> None:
        print(f"\n| shape | {' | '.join(jobs)} |\n|---|{'---:|' * len(jobs)}")
        for name in names:
            shape = SHAPES[name]
            cells = (
                self.cell(shape.size, partial(self.job_seconds, shape, job))
                if job.in_kernel or not shape.needs_kernel
                else ""
                for job in map(JOBS.__getitem__, jobs)
            )
            print(f"| {shape.size // self.divisor:,} {name} | {' | '.join(cells)} |", flush=True)

    def inputs(self, names: Sequence[str]) -> None:
        print("\n| input | time |\n|---|---:|")
        for name in names:
            large = INPUTS[name]
            cell = self.cell(large.size, partial(self.input_seconds, large))
            print(f"| {large.size // self.divisor:,} {name} | {cell} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="keep the rows whose name contains this")
    parser.add_argument("--job", action="append", choices=JOBS, help="by default, all")
    parser.add_argument("--divide", type=int, default=1, choices=(1, 2, 5, 10), help="make every size smaller")
    parser.add_argument("--bin", type=Path, help="by default, a fresh release build")
    arguments = parser.parse_args()
    if not arguments.bin:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        meter = Meter((arguments.bin or ROOT / "target/release/spirula").resolve(), Path(scratch), arguments.divide)
        if shapes := [name for name in SHAPES if arguments.only in name]:
            meter.shapes(shapes, arguments.job or list(JOBS))
        if inputs := [name for name in INPUTS if arguments.only in name and not arguments.job]:
            meter.inputs(inputs)


if __name__ == "__main__":
    main()
