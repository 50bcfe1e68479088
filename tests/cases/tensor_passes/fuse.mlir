// RUN: opt --linalg-fuse-elementwise-ops --canonicalize

// A transpose, a reshape and a chain of element-wise ops become one op.
func.func @chain(%a: tensor<32xf32>, %b: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %empty = tensor.empty() : tensor<8x4xf32>
  %rows = tensor.expand_shape %a [[0, 1]] output_shape [4, 8] : tensor<32xf32> into tensor<4x8xf32>
  %t = linalg.transpose ins(%rows : tensor<4x8xf32>) outs(%empty : tensor<8x4xf32>) permutation = [1, 0]
  %e = linalg.exp ins(%t : tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %s = linalg.mul ins(%e, %e : tensor<8x4xf32>, tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %r = linalg.add ins(%s, %b : tensor<8x4xf32>, tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %r : tensor<8x4xf32>
}

// A product takes in a transpose, but not an exponential, which it would compute for each column again.
func.func @product(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %empty = tensor.empty() : tensor<4x4xf32>
  %e = linalg.exp ins(%a : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %t = linalg.transpose ins(%b : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) permutation = [1, 0]
  %r = linalg.matmul ins(%e, %t : tensor<4x4xf32>, tensor<4x4xf32>) outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

func.func @constants() -> tensor<3xf32> {
  %squares = arith.constant dense<[1.0, 4.0, 16.0]> : tensor<3xf32>
  %empty = tensor.empty() : tensor<3xf32>
  %r = linalg.rsqrt ins(%squares : tensor<3xf32>) outs(%empty : tensor<3xf32>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}

// Nothing reads the position of the maximum.
func.func @dead_result(%a: tensor<8xf32>, %peak: tensor<f32>, %place: tensor<index>) -> tensor<f32> {
  %r:2 = linalg.generic {
    indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
    iterator_types = ["reduction"]} ins(%a : tensor<8xf32>) outs(%peak, %place : tensor<f32>, tensor<index>) {
  ^bb0(%x: f32, %best: f32, %at: index):
    %i = linalg.index 0 : index
    %greater = arith.maximumf %x, %best : f32
    %is_new = arith.cmpf ogt, %x, %best : f32
    %next = arith.select %is_new, %i, %at : index
    linalg.yield %greater, %next : f32, index
  } -> (tensor<f32>, tensor<index>)
  return %r#0 : tensor<f32>
}
