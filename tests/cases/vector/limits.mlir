// RUN: opt --expand-to-core --split-input-file --verify-diagnostics
// expected-error @below {{scalable vectors are not supported, and vector<[4]xf32> is one}}
func.func private @scalable(vector<[4]xf32>)

// -----
func.func @huge(%x: i8) {
  // expected-error @below {{has more than the 16384 lanes that a vector may have}}
  %0 = vector.broadcast %x : i8 to vector<1000000000x1000000000xi8>
  vector.print %0 : vector<1000000000x1000000000xi8>
  return
}

// -----
!tile = vector<128x128xf32>
func.func @products(%a: !tile) -> !tile {
  // expected-error @below {{forms 2097152 products, and at most 1048576 are supported}}
  %0 = vector.contract {
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } %a, %a, %a : !tile, !tile into !tile
  return %0 : !tile
}

// -----
func.func @tensor(%t: tensor<8xf32>, %i: index, %pad: f32) -> vector<4xf32> {
  // expected-error @below {{can be compiled only on a memref}}
  %0 = vector.transfer_read %t[%i], %pad : tensor<8xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}
