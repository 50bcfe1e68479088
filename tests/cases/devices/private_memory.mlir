// RUN: ! run --device vulkan
// REQUIRES: vulkan

func.func @main() {
  %c1 = arith.constant 1 : index
  %result = memref.alloc() : memref<index>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %own = memref.alloca() : memref<100000000xindex>
    %at = memref.load %result[] : memref<index>
    memref.store %at, %own[%c1] : memref<100000000xindex>
    %found = memref.load %own[%at] : memref<100000000xindex>
    memref.store %found, %result[] : memref<index>
    gpu.terminator
  }
  return
}
