// Only the interpreter finds a sum that starts from an empty tensor.
// RUN: ! run --device interpreter
func.func private @faulty(%t: tensor<?xf32>, %n: index) -> f32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %sum = tensor.empty() : tensor<f32>
  %r = linalg.dot ins(%t, %t : tensor<?xf32>, tensor<?xf32>) outs(%sum : tensor<f32>) -> tensor<f32>
  %x = tensor.extract %r[] : tensor<f32>
  return %x : f32
}

func.func @main() {
  %four = arith.constant dense<1.0> : tensor<4xf32>
  %t = tensor.cast %four : tensor<4xf32> to tensor<?xf32>
  %five = arith.constant 5 : index
  %x = call @faulty(%t, %five) : (tensor<?xf32>, index) -> f32
  vector.print %x : f32
  return
}
