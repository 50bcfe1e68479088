// RUN: ! run --device cpu
// RUN: ! run --device spirv-cpu
// RUN: ! run --device vulkan
// REQUIRES: vulkan

// 2^32 + 1 is out of bounds, and not element 1.
memref.global "private" @data : memref<2xi64> = dense<4294967297>

func.func @main() {
  %c1 = arith.constant 1 : index
  %data = memref.get_global @data : memref<2xi64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %number = memref.load %data[%tx] : memref<2xi64>
    %index = arith.index_cast %number : i64 to index
    memref.store %number, %data[%index] : memref<2xi64>
    gpu.terminator
  }
  return
}
