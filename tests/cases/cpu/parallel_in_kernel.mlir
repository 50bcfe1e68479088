// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Each iteration of a parallel loop in a kernel has its own stack buffer.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  %c0_i32 = arith.constant 0 : i32
  %out = memref.alloc() : memref<40xi32>
  scf.for %i = %c0 to %c40 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<40xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    scf.parallel (%i) = (%c0) to (%c40) step (%c1) {
      %table = memref.alloca() : memref<20xi32>
      %first = memref.load %out[%i] : memref<40xi32>
      %slot = arith.index_cast %first : i32 to index
      %own = arith.index_cast %i : index to i32
      memref.store %own, %table[%slot] : memref<20xi32>
      %again = memref.load %table[%slot] : memref<20xi32>
      memref.store %again, %out[%i] : memref<40xi32>
    }
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<40xi32>, vector<40xi32>
  vector.print %all : vector<40xi32>
  return
}
