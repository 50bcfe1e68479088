// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Private arrays keep their contents across a barrier, whether they are read by element or as vectors.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c20 = arith.constant 20 : index
  %c24 = arith.constant 24 : index
  %c0_i32 = arith.constant 0 : i32
  %out = memref.alloc() : memref<20xi32>
  scf.for %i = %c0 to %c20 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<20xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c20, %sy = %c1, %sz = %c1)
             private(%table: memref<24xi32, #gpu.address_space<private>>) {
    %own = arith.index_cast %tx : index to i32
    %row = memref.alloca() : memref<4xi32>
    %splat = vector.broadcast %own : i32 to vector<4xi32>
    vector.store %splat, %row[%c0] : memref<4xi32>, vector<4xi32>
    scf.for %i = %c0 to %c24 step %c1 {
      %factor = arith.index_cast %i : index to i32
      %product = arith.muli %own, %factor : i32
      memref.store %product, %table[%i] : memref<24xi32, #gpu.address_space<private>>
    }
    gpu.barrier
    %square = memref.load %table[%tx] : memref<24xi32, #gpu.address_space<private>>
    %column = arith.andi %tx, %c3 : index
    %again = memref.load %row[%column] : memref<4xi32>
    %result = arith.addi %square, %again : i32
    memref.store %result, %out[%tx] : memref<20xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<20xi32>, vector<20xi32>
  vector.print %all : vector<20xi32>
  return
}
