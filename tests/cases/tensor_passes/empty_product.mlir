// A product over no terms leaves its start values.
// RUN: run --O0
// RUN: run
func.func @product(%a: tensor<?x0xf32>, %b: tensor<0x?xf32>, %c: tensor<?x?xf32>) -> f32 attributes {no_inline} {
  %sum = linalg.matmul ins(%a, %b : tensor<?x0xf32>, tensor<0x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  %last = arith.constant 39 : index
  %corner = tensor.extract %sum[%last, %last] : tensor<?x?xf32>
  return %corner : f32
}

func.func @main() {
  %n = arith.constant 40 : index
  %start = arith.constant 2.5 : f32
  %a = tensor.empty(%n) : tensor<?x0xf32>
  %b = tensor.empty(%n) : tensor<0x?xf32>
  %c = tensor.splat %start[%n, %n] : tensor<?x?xf32>
  %corner = call @product(%a, %b, %c) : (tensor<?x0xf32>, tensor<0x?xf32>, tensor<?x?xf32>) -> f32
  vector.print %corner : f32
  return
}
