// RUN: ! run

// Range analysis takes a block id to fit 32 bits, so a longer grid must not run.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %groups = arith.constant 4611686018427387904 : index
  %cells = memref.alloc() : memref<1xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %groups, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %high = arith.shrui %bx, %c32 : index
    memref.store %bx, %cells[%high] : memref<1xindex>
    gpu.terminator
  }
  return
}
