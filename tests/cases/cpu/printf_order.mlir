// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// A kernel prints in the order of its workgroups and threads.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c0_i32 = arith.constant 0 : i32
  %out = memref.alloc() : memref<1xi32>
  scf.for %i = %c0 to %c1 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<1xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c2, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    gpu.printf "block (%d, %d) thread %d\n", %bx, %by, %tx : index, index, index
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<1xi32>, vector<1xi32>
  vector.print %all : vector<1xi32>
  return
}
