// RUN: run
// RUN: run --O0
// RUN: run --device interpreter
// RUN: opt --canonicalize | run --device interpreter
// RUN: opt --lower-affine | run --device interpreter
// Rounding of negative numbers, bounds with several candidates, conditions and reductions.

func.func private @divide(%n: index, %by: index) {
  %0 = affine.apply affine_map<(d0) -> (d0 floordiv 3 * 10000 + d0 ceildiv 3 * 100 + d0 mod 3)>(%n)
  %1 = affine.apply affine_map<(d0) -> (d0 floordiv 4 * 100 + d0 mod 4)>(%n)
  %2 = affine.apply affine_map<(d0)[s0] -> (d0 floordiv s0 * 100 + d0 mod s0)>(%n)[%by]
  %digits:3 = affine.delinearize_index %n into (2, 3) : index, index, index
  %3 = affine.linearize_index [%digits#2, %digits#1, %digits#0] by (10, 10) : index
  %all = vector.from_elements %0, %1, %2, %3 : vector<4xindex>
  %signed = arith.index_cast %all : vector<4xindex> to vector<4xi64>
  vector.print %signed : vector<4xi64>
  return
}

func.func @main() {
  %five = arith.constant 5 : index
  affine.for %n = -8 to 9 step 3 {
    func.call @divide(%n, %five) : (index, index) -> ()
  }

  %table = memref.alloca() : memref<4x6xi32>
  affine.parallel (%i, %j) = (0, 0) to (4, 6) {
    %cell = affine.if affine_set<(d0, d1) : (d1 - d0 >= 0, d1 mod 2 == 0)>(%i, %j) -> index {
      %larger = affine.max affine_map<(d0, d1) -> (d0 * 3, d1)>(%i, %j)
      affine.yield %larger : index
    } else {
      affine.yield %five : index
    }
    %narrow = arith.index_cast %cell : index to i32
    affine.store %narrow, %table[%i, %j] : memref<4x6xi32>
  }
  affine.for %i = 0 to 4 {
    %zero = arith.constant 0 : i32
    %sum = affine.for %j = max affine_map<(d0) -> (d0 - 1, 0)>(%i) to min affine_map<(d0)[s0] -> (d0 + 3, s0)>(%i)[%five]
        iter_args(%partial = %zero) -> i32 {
      %cell = affine.load %table[%i, %j] : memref<4x6xi32>
      %next = arith.addi %partial, %cell : i32
      affine.yield %next : i32
    }
    vector.print %sum : i32
  }
  %totals:2 = affine.parallel (%i, %j) = (1, 0) to (min(4, symbol(%five)), 6) step (2, 2) reduce ("addi", "muli") -> (i32, i32) {
    %cell = affine.load %table[%i, %j] : memref<4x6xi32>
    affine.yield %cell, %cell : i32, i32
  }
  vector.print %totals#0 : i32
  vector.print %totals#1 : i32
  %row = affine.vector_load %table[2, 1] : memref<4x6xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  return
}
