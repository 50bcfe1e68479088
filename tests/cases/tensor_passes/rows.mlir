// RUN: opt --one-shot-bufferize=mark --linalg-generate-cpu-code --simplify
#each = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#column = affine_map<(r, c) -> (c)>

// The sum and the division share a loop over blocks of rows. The last op reads the sums of other rows, and so waits.
func.func @normalize(%x: tensor<32x32xf32>, %zeros: tensor<32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<32x32xf32>) outs(%zeros : tensor<32xf32>) dimensions = [1]
  %empty = tensor.empty() : tensor<32x32xf32>
  %y = linalg.elementwise kind=#linalg.elementwise_kind<div> indexing_maps = [#each, #row, #each]
      ins(%x, %sums : tensor<32x32xf32>, tensor<32xf32>) outs(%empty : tensor<32x32xf32>) -> tensor<32x32xf32>
  %z = linalg.elementwise kind=#linalg.elementwise_kind<div> indexing_maps = [#each, #column, #each]
      ins(%x, %sums : tensor<32x32xf32>, tensor<32xf32>) outs(%empty : tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y, %z : tensor<32x32xf32>, tensor<32x32xf32>
}
