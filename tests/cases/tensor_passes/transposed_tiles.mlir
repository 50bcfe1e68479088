// RUN: run --device interpreter
// RUN: run
// RUN: run --cpu baseline
// Lanes go along the 32 filters, but the result is contiguous along the 18 positions, so each tile is transposed.
func.func @convolve(%x: tensor<1x3x20xi32>, %filters: tensor<32x3x3xi32>) -> tensor<1x32x18xi32> attributes {no_inline} {
  %start = arith.constant dense<1> : tensor<1x32x18xi32>
  %y = linalg.conv_1d_ncw_fcw ins(%x, %filters : tensor<1x3x20xi32>, tensor<32x3x3xi32>)
      outs(%start : tensor<1x32x18xi32>) -> tensor<1x32x18xi32>
  return %y : tensor<1x32x18xi32>
}

func.func @main() {
  %x = tensor.generate {
  ^bb0(%n: index, %c: index, %w: index):
    %number = affine.apply affine_map<(c, w) -> (c * 7 + w * 3)>(%c, %w)
    %element = arith.index_cast %number : index to i32
    tensor.yield %element : i32
  } : tensor<1x3x20xi32>
  %filters = tensor.generate {
  ^bb0(%f: index, %c: index, %k: index):
    %number = affine.apply affine_map<(f, c, k) -> (f + c * 2 - k)>(%f, %c, %k)
    %element = arith.index_cast %number : index to i32
    tensor.yield %element : i32
  } : tensor<32x3x3xi32>
  %y = call @convolve(%x, %filters) : (tensor<1x3x20xi32>, tensor<32x3x3xi32>) -> tensor<1x32x18xi32>
  %zero = arith.constant 0 : index
  %padding = arith.constant 0 : i32
  affine.for %f = 0 to 32 step 5 {
    %row = vector.transfer_read %y[%zero, %f, %zero], %padding : tensor<1x32x18xi32>, vector<18xi32>
    vector.print %row : vector<18xi32>
  }
  return
}
