// RUN: run --device cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// An index beyond 32 bits must never wrap, whether it is a constant or comes at launch.
memref.global "private" @cell : memref<i64> = dense<6000000000>

func.func @main() {
  %cell = memref.get_global @cell : memref<i64>
  %c1 = arith.constant 1 : index
  %constant = arith.constant 7000000000 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.printf "%lld\n", %constant : index
    gpu.terminator
  }
  %number = memref.load %cell[] : memref<i64>
  %index = arith.index_cast %number : i64 to index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.printf "%lld\n", %index : index
    gpu.terminator
  }
  return
}
