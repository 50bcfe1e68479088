// RUN: opt --canonicalize

func.func @composed(%n: index, %data: memref<?x4xf32>, %x: f32) {
  %three = arith.constant 3 : index
  affine.for %i = 0 to min affine_map<(d0, d1) -> (d0, 10, d1 * 3)>(%n, %three) {
    affine.for %j = 0 to 4 {
      %flat = affine.apply affine_map<(d0, d1) -> (d0 * 4 + d1)>(%i, %j)
      affine.store %x, %data[%flat floordiv 4 + %n - %n, %flat mod 4] : memref<?x4xf32>
    }
  }
  return
}

func.func @decided(%data: memref<4xf32>, %x: f32, %y: f32) -> f32 {
  %two = arith.constant 2 : index
  affine.if affine_set<(d0) : (d0 - 3 >= 0)>(%two) {
    affine.store %x, %data[0] : memref<4xf32>
  } else {
    affine.store %x, %data[1] : memref<4xf32>
  }
  %0 = affine.for %i = 4 to %two iter_args(%carried = %x) -> f32 {
    affine.yield %y : f32
  }
  return %0 : f32
}

func.func @extremes(%a: index, %b: index) -> (index, index) {
  %inner = affine.min affine_map<(d0) -> (d0, 32)>(%a)
  %0 = affine.min affine_map<(d0, d1) -> (16, d0, d1)>(%inner, %b)
  %1 = affine.max affine_map<(d0, d1) -> (d0 + 1, d1 + 1)>(%a, %a)
  return %0, %1 : index, index
}

func.func @digits(%i: index) -> (index, index, index) {
  %four = arith.constant 4 : index
  %negative = arith.constant -7 : index
  %digits:2 = affine.delinearize_index %i into (%four) : index, index
  %0 = affine.linearize_index [%digits#0, %digits#1] by (4) : index
  %1:2 = affine.delinearize_index %negative into (4) : index, index
  return %0, %1#0, %1#1 : index, index, index
}
