// A matrix product on tensors.
func.func @main() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %square = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  %first = arith.constant 0 : index
  %padding = arith.constant 0.0 : f32
  %rows = vector.transfer_read %square[%first, %first], %padding : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %rows : vector<2x2xf32>
  return
}
