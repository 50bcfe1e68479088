"""How calls get on with the rest of the process: Python's functions, threads, signals and forks."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import spirula

EXAMPLES = Path(__file__).parents[2] / "examples"

CALLER = """
func.func private @host(memref<?xf32>, i32) -> f32
func.func @main(%data: memref<?xf32>, %n: i32) -> f32 {
  %r = call @host(%data, %n) : (memref<?xf32>, i32) -> f32
  return %r : f32
}"""

ENDLESS = """
func.func private @started()
func.func @main() {
  call @started() : () -> ()
  cf.br ^again
^again:
  cf.br ^again
}
func.func @one() -> i32 {
  %one = arith.constant 1 : i32
  return %one : i32
}"""

DOUBLING = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.addf %x, %x : tensor<?xf32>
  return %r : tensor<?xf32>
}"""


@pytest.fixture(autouse=True)
def hears_ctrl_c() -> None:
    """A shell starts its background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_a_python_function_defines_a_symbol() -> None:
    def total(data: NDArray[np.float32], factor: int) -> float:
        assert not data.flags.writeable
        return float(data.sum()) * factor

    assert spirula.Engine(CALLER, symbols={"host": total})["main"](np.ones(3, np.float32), -2) == -6


def test_a_writing_function_changes_the_array() -> None:
    def fill(data: NDArray[np.float32], value: int) -> float:
        data[:] = value
        return 0

    data = np.zeros(2, np.float32)
    spirula.Engine(CALLER, symbols={"host": spirula.Writing(fill)})["main"](data, 4)
    assert data.tolist() == [4, 4]


@pytest.mark.parametrize(("function", "cause"), [(lambda _, n: 1 / n, ZeroDivisionError), (lambda *_: "x", TypeError)])
def test_its_exception_is_the_cause(function: Any, cause: type[Exception]) -> None:  # noqa: ANN401
    with pytest.raises(spirula.HostFunctionError, match="call @host") as failure:
        spirula.Engine(CALLER, symbols={"host": function})["main"](np.zeros(1, np.float32), 0)
    assert isinstance(failure.value.__cause__, cause)


def test_output_goes_to_sys_stdout(capsys: pytest.CaptureFixture[str]) -> None:
    spirula.Engine(EXAMPLES / "saxpy.mlir")["main"]()
    assert capsys.readouterr().out == "( 2, 4, 6, 8 )\n"


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize("options", [{}, {"timeout": 30}])
def test_ctrl_c_stops_a_call_which_has_released_the_gil(options: dict[str, Any]) -> None:
    interrupter = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    engine = spirula.Engine(ENDLESS, symbols={"started": interrupter.start}, **options)
    with pytest.raises(KeyboardInterrupt):
        engine["main"]()
    assert engine["one"]() == 1


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_leaves_the_calls_of_other_threads() -> None:
    running = threading.Event()
    other = spirula.Engine(ENDLESS, timeout=2, symbols={"started": running.set})["main"]
    own = spirula.Engine(ENDLESS, symbols={"started": lambda: os.kill(os.getpid(), signal.SIGINT)})["main"]
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(other)
        running.wait()
        with pytest.raises(KeyboardInterrupt):
            own()
        assert isinstance(outcome.exception(), spirula.TimedOutError)


def test_a_call_ends_at_its_time_limit() -> None:
    with pytest.raises(spirula.TimedOutError):
        spirula.Engine(ENDLESS, timeout=0.05, symbols={"started": lambda: None})["main"]()


@pytest.mark.skipif(os.name != "posix", reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_goes_on_working_after_a_fork() -> None:
    double, x = spirula.Engine(DOUBLING, threads=4)["main"], np.ones(1 << 22, np.float32)
    assert (double(x) == 2).all()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        again = spirula.Engine(DOUBLING, threads=4)["main"]
        os._exit(0 if (again(double(x)) == 4).all() else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("file", "status", "output"), [("saxpy.mlir", 0, "( 2, 4, 6, 8 )\n"), ("none.mlir", 1, "")])
def test_the_package_has_the_command(file: str, status: int, output: str) -> None:
    command = [sys.executable, "-m", "spirula", "run", str(EXAMPLES / file)]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout) == (status, output)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_samples_of_the_manual_run(page: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(EXAMPLES.parent)
    blocks = Path(page).read_text().split("```")[1::2]
    samples = [block.removeprefix("python") for block in blocks if block.startswith("python")]
    assert samples
    exec("\n".join(samples), {})  # noqa: S102
