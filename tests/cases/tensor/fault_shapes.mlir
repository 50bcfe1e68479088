// The output is longer than the input.
// RUN: ! run --device interpreter
// RUN: ! run --O0
// RUN: ! run
// RUN: ! run --device spirv-cpu
func.func private @faulty(%t: tensor<?xf32>, %n: index) -> f32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %out = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.exp ins(%t : tensor<?xf32>) outs(%out : tensor<?xf32>) -> tensor<?xf32>
  %x = tensor.extract %r[%c0] : tensor<?xf32>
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
