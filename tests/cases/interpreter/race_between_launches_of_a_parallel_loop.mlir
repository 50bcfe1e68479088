// RUN: ! run --device interpreter
// Each launch is free of races, but nothing orders the two.

func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %data = memref.alloc() : memref<4xindex>
  affine.parallel (%round) = (0) to (2) {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%thread, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      memref.store %round, %data[%thread] : memref<4xindex>
      gpu.terminator
    }
  }
  return
}
