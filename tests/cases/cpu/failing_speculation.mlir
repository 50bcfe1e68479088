// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Indices that usually step by one, and at the edges of rows do not: clamped, wrapped and flipped.
memref.global "private" constant @squares : memref<37xi32> = dense<[
    0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289, 324, 361,
    400, 441, 484, 529, 576, 625, 676, 729, 784, 841, 900, 961, 1024, 1089, 1156, 1225, 1296]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index
  %c31 = arith.constant 31 : index
  %c36 = arith.constant 36 : index
  %c37 = arith.constant 37 : index
  %c50 = arith.constant 50 : index
  %c100 = arith.constant 100 : index
  %c0_i32 = arith.constant 0 : i32
  %out = memref.alloc() : memref<100xi32>
  scf.for %i = %c0 to %c100 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<100xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c50, %sy = %c1, %sz = %c1) {
    %squares = memref.get_global @squares : memref<37xi32>
    %id = gpu.global_id x
    %column = arith.remui %id, %c37 : index
    %raised = arith.maxui %column, %c2 : index
    %clamped = arith.subi %raised, %c2 : index
    %flipped = arith.xori %id, %c16 : index
    %wrapped = arith.andi %flipped, %c31 : index
    %backwards = arith.subi %c36, %column : index
    %a = memref.load %squares[%clamped] : memref<37xi32>
    %b = memref.load %squares[%wrapped] : memref<37xi32>
    %c = memref.load %squares[%backwards] : memref<37xi32>
    %row = arith.divui %id, %c37 : index
    %d = arith.index_cast %row : index to i32
    %ab = arith.addi %a, %b : i32
    %cd = arith.muli %c, %d : i32
    %result = arith.subi %ab, %cd : i32
    memref.store %result, %out[%id] : memref<100xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<100xi32>, vector<100xi32>
  vector.print %all : vector<100xi32>
  return
}
