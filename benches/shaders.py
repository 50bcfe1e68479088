"""The launches that the headers of `programs/shaders` describe.

`// groups:` gives the workgroups, and `// args:` the arguments. `f32:COUNT` and `f16:COUNT` are buffers of random
numbers, `bytes:COUNT` holds the bits of random f16, and `result:COUNT` is the f32 buffer that the shader writes.
"""

import math
import random
import re
import struct
import subprocess
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# Drawing every number of a large buffer would take longer than the measurement.
PERIOD = 65_521


@dataclass(frozen=True)
class Launch:
    arguments: list[str | Path]
    result_file: str
    result_count: int

    def result(self, saved: Path) -> Sequence[float]:
        return array("f", (saved / self.result_file).read_bytes()[-4 * self.result_count :])

    def agree(self, first: Path, second: Path) -> bool:
        """Whether the results in two folders are close. Each f16 op may round another way."""
        ours, theirs = self.result(first), self.result(second)
        tolerance = 0.01 * math.sqrt(math.fsum(it * it for it in theirs) / len(theirs))
        return all(math.isclose(a, b, rel_tol=0.01, abs_tol=tolerance) for a, b in zip(ours, theirs, strict=True))


def prepare(shader: Path, glslang: Path, scratch: Path) -> Launch:
    """Compiles a shader, and writes its buffers."""
    binary = scratch / "shader.spv"
    subprocess.run([glslang, "--quiet", "-V", "--target-env", "vulkan1.3", shader, "-o", binary], check=True)
    header = dict(re.findall(r"(?m)^// (groups|args): (.*)", shader.read_text()))
    arguments: list[str | Path] = [binary, "--groups", header["groups"]]
    for position, word in enumerate(header["args"].split()):
        kind, _, sizes = word.partition(":")
        count = math.prod(map(int, sizes.split("*"))) if sizes else 0
        if kind == "result":
            result = (f"arg{position}.npy", count)
            arguments += ["--arg", f"zeros:f32:{count}"]
        else:
            arguments += ["--arg", random_buffer(scratch / f"{position}.bin", kind, count) if sizes else word]
    return Launch(arguments, *result)


def random_buffer(path: Path, kind: str, count: int) -> Path:
    code, numbers = "f" if kind == "f32" else "e", random.Random(path.name)
    period = struct.pack(f"<{PERIOD}{code}", *(numbers.uniform(-1, 1) for _ in range(PERIOD)))
    path.write_bytes((period * (count // PERIOD + 1))[: count * struct.calcsize(code)])
    return path
