// RUN: ! run --device interpreter
// The inner loop is free of races, but each row reads the one above it.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %grid = memref.alloc() : memref<4x4xindex>
  gpu.memset %grid, %c0 : memref<4x4xindex>, index
  scf.parallel (%row) = (%c1) to (%c4) step (%c1) {
    %above = arith.subi %row, %c1 : index
    scf.forall (%column) in (4) {
      %value = memref.load %grid[%above, %column] : memref<4x4xindex>
      memref.store %value, %grid[%row, %column] : memref<4x4xindex>
    }
  }
  return
}
