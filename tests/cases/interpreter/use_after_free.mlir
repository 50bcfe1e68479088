// RUN: ! run --device interpreter
// A view does not keep its memory alive.

func.func @main() {
  %data = memref.alloc() : memref<2xf32>
  %view = memref.subview %data[1] [1] [1] : memref<2xf32> to memref<f32, strided<[], offset: 1>>
  memref.dealloc %data : memref<2xf32>
  %value = memref.load %view[] : memref<f32, strided<[], offset: 1>>
  return
}
