"""Calling functions on arrays and numbers."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import spirula

EXAMPLES = Path(__file__).parents[2] / "examples"

PROGRAM = """
func.func @product(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}
func.func @set(%data: memref<?xi32>, %i: index, %x: i32) {
  memref.store %x, %data[%i] : memref<?xi32>
  return
}
func.func @get(%data: memref<?x?xf64, strided<[?, ?], offset: ?>>, %i: index, %j: index) -> f64 {
  %x = memref.load %data[%i, %j] : memref<?x?xf64, strided<[?, ?], offset: ?>>
  return %x : f64
}
func.func @address(%data: memref<?xf32, strided<[?], offset: ?>>) -> index {
  %address = memref.extract_aligned_pointer_as_index %data : memref<?xf32, strided<[?], offset: ?>> -> index
  return %address : index
}
func.func @set_both(%a: memref<?xi32>, %b: memref<?xi32>, %x: i32) {
  affine.store %x, %a[0] : memref<?xi32>
  affine.store %x, %b[1] : memref<?xi32>
  return
}
func.func @numbers(%p: i1, %n: i8, %u: ui8, %x: f16) -> (i1, i8, ui8, f16) {
  return %p, %n, %u, %x : i1, i8, ui8, f16
}
func.func @squares(%z: tensor<?xcomplex<f32>>, %w: complex<f64>) -> (tensor<?xcomplex<f32>>, complex<f64>) {
  %r = linalg.mul ins(%z, %z : tensor<?xcomplex<f32>>, tensor<?xcomplex<f32>>) outs(%z : tensor<?xcomplex<f32>>)
    -> tensor<?xcomplex<f32>>
  %square = complex.mul %w, %w : complex<f64>
  return %r, %square : tensor<?xcomplex<f32>>, complex<f64>
}
"""


@pytest.fixture(scope="module")
def engine() -> spirula.Engine:
    return spirula.Engine(PROGRAM)


def ramp(*shape: int) -> NDArray[np.float32]:
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class OnlyDlpack:
    """An array as PyTorch and JAX give it."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_model_gives_what_pytorch_gave() -> None:
    model = spirula.Engine(EXAMPLES / "pytorch/model.mlir")["main"]
    assert model.signature == "(tensor<2x4xf32>) -> (tensor<2x3xf32>)"
    shares = model(np.load(EXAMPLES / "pytorch/x.npy"))
    np.testing.assert_allclose(shares, np.load(EXAMPLES / "pytorch/y.npy"), rtol=1e-5, strict=True)


def test_a_source_is_any_object_whose_text_is_mlir() -> None:
    class Module:
        def __str__(self) -> str:
            return "func.func @nothing() { return }"

    engine = spirula.Engine(Module())
    assert engine.names == ["nothing"]
    assert engine["nothing"]() is None
    with pytest.raises(spirula.InvalidArgumentError, match="pathlib.Path"):
        spirula.Engine("model.mlir")


def test_tensors_take_any_strides_and_are_never_written(engine: spirula.Engine) -> None:
    a, b, c = ramp(5, 3).T, ramp(5, 8)[::-1, ::2], ramp(3, 4)
    np.testing.assert_array_equal(engine["product"](a, b, c), a @ b + ramp(3, 4), strict=True)
    np.testing.assert_array_equal(c, ramp(3, 4))
    assert engine["product"](ramp(0, 2), ramp(2, 3), ramp(0, 3)).shape == (0, 3)


def test_a_result_outlives_its_engine() -> None:
    result = spirula.Engine(PROGRAM)["product"](ramp(2, 2), ramp(2, 2), ramp(2, 2))
    result += 1
    assert result.tolist() == [[3, 5], [9, 15]]


def test_strided_memrefs_are_not_copied(engine: spirula.Engine) -> None:
    data = ramp(10)
    assert engine["address"](data[2::3]) == engine["address"](OnlyDlpack(data[2:])) == data[2:].ctypes.data
    backwards = np.arange(12.0).reshape(3, 4)[::-1, ::-2]
    assert [engine["get"](backwards, 0, 1), engine["get"](backwards, 2, 0)] == [9, 3]


def test_writes_reach_the_array_whatever_its_strides(engine: spirula.Engine) -> None:
    data = np.zeros(6, np.int32)
    engine["set"](data, 0, 7)
    engine["set"](data[::2], 2, -1)
    assert data.tolist() == [7, 0, 0, 0, -1, 0]


def test_a_buffer_with_no_strides_is_row_major(engine: spirula.Engine) -> None:
    data = (ctypes.c_int32 * 3)()
    engine["set"](data, 2, 7)
    assert list(data) == [0, 0, 7]


def test_a_read_only_array_is_never_written(engine: spirula.Engine) -> None:
    with pytest.raises(spirula.InvalidArgumentError, match="argument 0 may be written"):
        engine["set"](np.frombuffer(bytes(8), np.int32), 0, 1)


def test_numbers_keep_their_values(engine: spirula.Engine) -> None:
    assert engine["numbers"](True, -3, 200, 0.5) == (True, -3, 200, 0.5)
    assert engine["numbers"](np.False_, np.int8(5), np.uint8(6), np.float16(2)) == (False, 5, 6, 2.0)


def test_complex_numbers_pass_in_and_out(engine: spirula.Engine) -> None:
    z = np.array([1 + 2j, 3j], np.complex64)
    squares, square = engine["squares"](z, 2 - 1j)
    np.testing.assert_array_equal(squares, z * z, strict=True)
    assert square == 3 - 4j


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(2, np.int64), 0, 1), r"argument 0 must be memref<\?xi32>, but is an array of int64"),
        ((np.zeros(2, ">i4"), 0, 1), "argument 0 must be"),
        ((np.zeros((2, 2), np.int32), 0, 1), r"argument 0 must be .* the shape \[2, 2\]"),
        (([1, 2], 0, 1), "argument 0 must be .* no array"),
        ((np.zeros(2, np.int32), 0, 1.5), "argument 2 must be i32, but is 1.5"),
        ((np.zeros(2, np.int32), 0, 2**32), "argument 2 must be i32"),
        ((np.zeros(2, np.int32), 0, np.int64(1)), "argument 2 must be i32"),
        ((np.zeros(2, np.int32),), "takes 3 arguments, but 1 were given"),
    ],
)
def test_nothing_is_cast_silently(engine: spirula.Engine, arguments: tuple[object, ...], message: str) -> None:
    with pytest.raises(spirula.InvalidArgumentError, match=message):
        engine["set"](*arguments)


def test_errors_have_a_kind_and_a_line(engine: spirula.Engine) -> None:
    with pytest.raises(spirula.OutOfBoundsError, match="memref.store %x") as fault:
        engine["set"](np.zeros(2, np.int32), 2, 1)
    assert fault.value.position == ("<string>", 7, 3)
    with pytest.raises(spirula.InvalidIrError):
        spirula.Engine("func.func @f(")
    with pytest.raises(spirula.InvalidArgumentError, match="product"):
        engine["prodcut"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path: Path, encoding: str) -> None:
    path = tmp_path / "same.mlir"
    path.write_bytes("// Größe\r\nfunc.func @same(%x: i32) -> i32 {\r\n  return %x : i32\r\n}\r\n".encode(encoding))
    assert spirula.Engine(path)["same"](7) == 7


def test_arguments_that_are_copied_still_share_their_elements(engine: spirula.Engine) -> None:
    data = np.zeros(6, np.int32)
    engine["set_both"](data[::2], data[::2], 1)
    assert data.tolist() == [1, 0, 1, 0, 0, 0]
    engine["set_both"](data[::2], data[1::2], 2)
    assert data.tolist() == [2, 0, 1, 2, 0, 0]
    with pytest.raises(spirula.InvalidArgumentError, match="overlaps argument 1"):
        engine["set_both"](data[::2], data, 3)
