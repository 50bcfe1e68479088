"""Loads a model into onnxruntime, checks its results, and times it.

    python onnx_peer.py NAME.mlir THREADS

It reads NAME.onnx, and prints "compile-seconds: X" and "run-seconds: Y", the fastest call, to stderr.
"""

import sys
import time
from pathlib import Path

import onnxruntime
from timing import arrays, check, fastest_call, report

if __name__ == "__main__":
    path = Path(sys.argv[1])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(sys.argv[2])
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options, ["CPUExecutionProvider"])
    loading = time.perf_counter() - start
    inputs = {given.name: array for given, array in zip(session.get_inputs(), arrays(path, "in"), strict=True)}
    check(path, session.run(None, inputs))
    report(loading, fastest_call(lambda: session.run(None, inputs)))
