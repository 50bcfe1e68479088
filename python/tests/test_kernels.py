"""Launching kernels, compiling them to SPIR-V, and running passes."""

import numpy as np
import pytest

import spirula

SCALE = """
gpu.module @kernels {
  gpu.func @scale(%data: memref<?xf32>, %factor: f32) kernel {
    %i = gpu.global_id x
    %old = memref.load %data[%i] : memref<?xf32>
    %new = arith.mulf %old, %factor : f32
    memref.store %new, %data[%i] : memref<?xf32>
    gpu.return
  }
}"""


@pytest.mark.parametrize("device", spirula.devices())
def test_launches_chain_on_arrays_and_buffers(device: str) -> None:
    scale, data = spirula.Kernels(SCALE, device=device)["scale"], np.arange(8, dtype=np.float32)
    scale.launch(2, data, 2.0, block=4)
    buffer = spirula.Buffer(data, device)
    scale.launch((2, 1), buffer, 3.0, block=4)
    scale.launch(1, buffer, -1, block=2)
    assert (buffer.shape, buffer.dtype.name) == ((8,), "float32")
    assert buffer.read().tolist() == [0, -6, 12, 18, 24, 30, 36, 42]
    assert data.tolist() == [0, 2, 4, 6, 8, 10, 12, 14]
    with pytest.raises(spirula.OutOfBoundsError):
        scale.launch(3, buffer, 1.0, block=4)


def test_a_buffer_keeps_its_dtype_and_shape() -> None:
    buffer = spirula.Buffer(np.zeros((2, 3), np.int16))
    buffer.write(np.arange(6, dtype=np.int16).reshape(3, 2).T)
    assert buffer.read().tolist() == [[0, 2, 4], [1, 3, 5]]
    with pytest.raises(spirula.InvalidArgumentError, match="cannot take an array of float16"):
        buffer.write(np.zeros((2, 3), np.float16))
    with pytest.raises(spirula.InvalidArgumentError, match="argument 0 must be"):
        spirula.Kernels(SCALE)["scale"].launch(1, buffer, 1.0, block=1)


def test_a_compiled_binary_has_reflection_and_runs_as_a_shader() -> None:
    spirv = spirula.compile(SCALE, target="vulkan1.1", workgroup_size=4)
    assert spirv.binary[:4] == b"\x03\x02\x23\x07"
    assert [entry["name"] for entry in spirv.reflection["entry_points"]] == ["scale"]
    data = np.ones(4, np.float32)
    # The push constants are the memref's size, and the factor.
    spirula.Kernels(spirv.binary)["scale"].launch(1, data, 4, 2.5)
    assert data.tolist() == [2.5] * 4


def test_a_shader_takes_specialization_constants_and_robust_access() -> None:
    # A kernel with no workgroup size gets that from the constants 0, 1 and 2.
    binary, data = spirula.compile(SCALE).binary, np.ones(3, np.float32)
    spirula.Kernels(binary, spec={0: 2})["scale"].launch(1, data, 3, 5.0)
    assert data.tolist() == [5, 5, 1]
    with pytest.raises(spirula.OutOfBoundsError):
        spirula.Kernels(binary, spec={0: 4})["scale"].launch(1, data.copy(), 3, 2.0)
    spirula.Kernels(binary, spec={0: 4}, robust=True)["scale"].launch(1, data, 3, 2.0)
    assert data.tolist() == [10, 10, 2]
    with pytest.raises(spirula.InvalidArgumentError, match="no specialization constant named 'TILE'"):
        spirula.Kernels(binary, spec={"TILE": 4})


def test_opt_runs_a_pipeline() -> None:
    text = "func.func @f(%x: i32) -> i32 { %zero = arith.subi %x, %x : i32 \n return %zero : i32 }"
    assert "arith.constant 0 : i32" in spirula.opt(text, "canonicalize")
    assert "arith.subi" in spirula.opt(text)
    with pytest.raises(spirula.InvalidArgumentError, match="canonicalize"):
        spirula.opt(text, "canonicalise")


def test_a_buffer_takes_bytes() -> None:
    assert spirula.Buffer(b"abcd").read().tolist() == [97, 98, 99, 100]
