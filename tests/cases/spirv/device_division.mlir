// A binary runs on after it reports a fault. A division by zero must not trap on the way.
// RUN: ! run --device spirv-cpu

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %cell = memref.alloc() : memref<1xindex>
  memref.store %c0, %cell[%c0] : memref<1xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %zero = memref.load %cell[%c0] : memref<1xindex>
    %quotient = arith.divui %c1, %zero : index
    memref.store %quotient, %cell[%c0] : memref<1xindex>
    gpu.terminator
  }
  return
}
