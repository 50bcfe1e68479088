// RUN: run --O0
// RUN: run
// RUN: run --device interpreter
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index

  // Rows of three lanes are padded to four.
  %tile = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : vector<2x3xf32>
  %tiles = memref.alloc(%c2) : memref<?xvector<2x3xf32>>
  %negated = arith.negf %tile : vector<2x3xf32>
  memref.store %tile, %tiles[%c0] : memref<?xvector<2x3xf32>>
  memref.store %negated, %tiles[%c1] : memref<?xvector<2x3xf32>>
  %more = memref.realloc %tiles(%c5) : memref<?xvector<2x3xf32>> to memref<?xvector<2x3xf32>>
  %second = memref.load %more[%c1] : memref<?xvector<2x3xf32>>
  vector.print %second : vector<2x3xf32>

  %cell = memref.alloca() : memref<f32>
  %three = arith.constant 3.0 : f32
  memref.store %three, %cell[] : memref<f32>
  %before_product = memref.atomic_rmw mulf %three, %cell[] : (f32, memref<f32>) -> f32
  %before_square = memref.generic_atomic_rmw %cell[] : memref<f32> {
  ^bb0(%old: f32):
    %square = arith.mulf %old, %old : f32
    memref.atomic_yield %square : f32
  }
  %last = memref.load %cell[] : memref<f32>
  vector.print %before_product : f32
  vector.print %before_square : f32
  vector.print %last : f32
  return
}
