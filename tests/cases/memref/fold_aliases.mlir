// RUN: opt --fold-memref-alias-ops
func.func @subview(%m: memref<12x32xf32>, %i: index, %j: index, %first: index, %step: index) -> f32 {
  %part = memref.subview %m[%first, 2] [4, 4] [2, %step] : memref<12x32xf32> to memref<4x4xf32, strided<[64, ?], offset: ?>>
  %x = memref.load %part[%i, %j] : memref<4x4xf32, strided<[64, ?], offset: ?>>
  return %x : f32
}

func.func @reshapes(%m: memref<12x32xf32>, %i: index, %j: index) {
  %blocks = memref.expand_shape %m [[0, 1], [2]] output_shape [2, 6, 32] : memref<12x32xf32> into memref<2x6x32xf32>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<12x32xf32> into memref<384xf32>
  %x = memref.load %blocks[%i, %j, %j] : memref<2x6x32xf32>
  memref.store %x, %flat[%i] : memref<384xf32>
  return
}

func.func @rows(%m: memref<12x32xf32>, %i: index, %j: index, %pad: f32) -> (vector<4xf32>, vector<4xf32>, memref<2xf32, strided<[1], offset: ?>>) {
  %row = memref.subview %m[%i, 2] [1, 8] [1, 1] : memref<12x32xf32> to memref<8xf32, strided<[1], offset: ?>>
  %inside = vector.transfer_read %row[%j], %pad {in_bounds = [true]} : memref<8xf32, strided<[1], offset: ?>>, vector<4xf32>
  // The padding depends on where the view ends, so this one stays.
  %padded = vector.transfer_read %row[%j], %pad : memref<8xf32, strided<[1], offset: ?>>, vector<4xf32>
  %pair = memref.subview %row[%j] [2] [1] : memref<8xf32, strided<[1], offset: ?>> to memref<2xf32, strided<[1], offset: ?>>
  return %inside, %padded, %pair : vector<4xf32>, vector<4xf32>, memref<2xf32, strided<[1], offset: ?>>
}
