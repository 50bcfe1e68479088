// RUN: run --device cpu
// RUN: run --device spirv-cpu

// A dynamic size that a constant gives makes whole vectors, as a static one does.
func.func @main() -> f32 {
  %c7 = arith.constant 7 : index
  %c3 = arith.constant 3 : index
  %two = arith.constant 2.0 : f32
  %all = tensor.splat %two[%c7] : tensor<5x12x?xf32>
  %slice = tensor.extract_slice %all[4, 1, 1] [1, 6, 2] [1, 1, 1] : tensor<5x12x?xf32> to tensor<6x2xf32>
  %both = tensor.concat dim(1) %slice, %slice : (tensor<6x2xf32>, tensor<6x2xf32>) -> tensor<6x4xf32>
  %last = tensor.extract %both[%c3, %c3] : tensor<6x4xf32>
  return %last : f32
}
