// RUN: opt --split-input-file --verify-diagnostics
func.func @f(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>, %c: tensor<2x5xf32>) {
  // expected-error@+1 {{dimension 0 of operand 1 has size 4, but the loops need 3}}
  %r = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<4x5xf32>) outs(%c : tensor<2x5xf32>) -> tensor<2x5xf32>
  return
}

// -----
func.func @f(%a: memref<6xf32>, %w: memref<3xf32>, %o: memref<5xf32>) {
  // expected-error@+1 {{has size 6, but the loops need 7}}
  linalg.conv_1d ins(%a, %w : memref<6xf32>, memref<3xf32>) outs(%o : memref<5xf32>)
  return
}

// -----
func.func @f(%a: memref<1x6x1xf32>, %w: memref<3xf32>) {
  // expected-error@+1 {{needs 1 strides}}
  linalg.pooling_nwc_max {strides = dense<1> : tensor<2xi64>} ins(%a, %w : memref<1x6x1xf32>, memref<3xf32>) outs(%a : memref<1x6x1xf32>)
  return
}

// -----
func.func @f(%t: tensor<4xf32>, %v: memref<4xf32>) {
  // expected-error@+1 {{only tensors or only memrefs}}
  linalg.copy ins(%t : tensor<4xf32>) outs(%v : memref<4xf32>)
  return
}

// -----
func.func @f(%t: tensor<4xf32>) {
  // expected-error@+1 {{its tensor destinations}}
  linalg.exp ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>)
  return
}

// -----
func.func @f(%v: memref<4xi32>) {
  // expected-error@+1 {{cannot apply 'exp' to 'i32'}}
  linalg.exp ins(%v : memref<4xi32>) outs(%v : memref<4xi32>)
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{needs 2 inputs and 1 output}}
  linalg.add ins(%v : memref<4xf32>) outs(%v : memref<4xf32>)
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{gives loop 1 no range}}
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} outs(%v : memref<4xf32>) { ^bb0(%x: f32): linalg.yield %x : f32 }
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{its map gives 2 indices}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]} outs(%v : memref<4xf32>) { ^bb0(%x: f32): linalg.yield %x : f32 }
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{yielded values}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%v : memref<4xf32>) { ^bb0(%x: f32): linalg.yield }
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{one of the 1 loops}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%v : memref<4xf32>) { ^bb0(%x: f32): %j = linalg.index 1 : index linalg.yield %x : f32 }
  return
}

// -----
func.func @f(%m: memref<4x4xf32>) {
  // expected-error@+1 {{needs distinct dimensions below 2}}
  linalg.transpose ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>) permutation = [0, 0]
  return
}

// -----
func.func @f(%t: tensor<5xf32>, %p: tensor<3x2xf32>) {
  // expected-error@+1 {{needs a 'padding_value'}}
  %r = linalg.pack %t inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<5xf32> -> tensor<3x2xf32>
  return
}

// -----
func.func @f(%t: tensor<4xf32>, %p: tensor<3x2xf32>) {
  // expected-error@+1 {{needs the packed type 'tensor<2x2xf32>'}}
  %r = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [2] into %t : tensor<3x2xf32> -> tensor<4xf32>
  return
}

// -----
func.func @f(%v: memref<4xf32>) {
  // expected-error@+1 {{needs a dimension below 1}}
  linalg.softmax dimension(1) ins(%v : memref<4xf32>) outs(%v : memref<4xf32>)
  return
}
