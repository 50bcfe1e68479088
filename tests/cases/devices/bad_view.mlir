// RUN: ! run --device cpu
// RUN: ! run --device vulkan
// REQUIRES: vulkan

// The store is within its view, and must be skipped all the same.
memref.global "private" @offset : memref<index> = dense<500000000>

func.func @main() {
  %cell = memref.get_global @offset : memref<index>
  %offset = memref.load %cell[] : memref<index>
  %data = memref.alloc() : memref<16xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %view = memref.subview %data[%offset] [4] [1] : memref<16xi32> to memref<4xi32, strided<[1], offset: ?>>
    memref.store %seven, %view[%c0] : memref<4xi32, strided<[1], offset: ?>>
    gpu.terminator
  }
  return
}
