// RUN: run
// RUN: run --device interpreter
// The elements of these memrefs are vectors.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant dense<-1> : vector<3xi32>
  %rows = arith.constant dense<[[1, 2, 3], [4, 5, 6], [7, 8, 9]]> : vector<3x3xi32>
  %m = memref.alloc() : memref<2xvector<3xi32>>
  vector.transfer_write %rows, %m[%c0] : vector<3x3xi32>, memref<2xvector<3xi32>>
  %tail = vector.transfer_read %m[%c1], %pad : memref<2xvector<3xi32>>, vector<2x3xi32>
  vector.print %tail : vector<2x3xi32>
  %twice = vector.transfer_read %m[%c0], %pad {permutation_map = affine_map<(i) -> (0)>}
      : memref<2xvector<3xi32>>, vector<2x3xi32>
  vector.print %twice : vector<2x3xi32>
  %row = vector.load %m[%c1] : memref<2xvector<3xi32>>, vector<3xi32>
  vector.print %row : vector<3xi32>
  %whole = vector.type_cast %m : memref<2xvector<3xi32>> to memref<vector<2x3xi32>>
  %all = memref.load %whole[] : memref<vector<2x3xi32>>
  vector.print %all : vector<2x3xi32>
  memref.dealloc %m : memref<2xvector<3xi32>>
  return
}
