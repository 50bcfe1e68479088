// An arg-max skips the blocks that hold no record. It finds the first of equal peaks, and stops at a NaN.
// RUN: run --device interpreter
// RUN: run
// RUN: run --O0 --cpu baseline

#row = affine_map<(i, k) -> (i)>
func.func @main() {
  %zero = arith.constant 0 : index
  %nan = arith.constant 0x7FC00000 : f32
  %lowest = arith.constant dense<0xFF800000> : tensor<3xf32>
  %none = arith.constant dense<-1> : tensor<3xi32>
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c37 = arith.constant 37 : index
  %c70 = arith.constant 70 : index
  %c101 = arith.constant 101 : index
  %c299 = arith.constant 299 : index
  %waves = tensor.generate {
  ^bb0(%i: index, %k: index):
    %turned = arith.muli %k, %c37 : index
    %level = arith.remui %turned, %c101 : index
    %whole = arith.index_cast %level : index to i32
    %x = arith.sitofp %whole : i32 to f32
    tensor.yield %x : f32
  } : tensor<3x300xf32>
  %peak = arith.constant 500.0 : f32
  %with_nan = tensor.insert %nan into %waves[%c1, %c70] : tensor<3x300xf32>
  %after_nan = tensor.insert %peak into %with_nan[%c1, %c101] : tensor<3x300xf32>
  %rows = tensor.insert %peak into %after_nan[%c2, %c299] : tensor<3x300xf32>
  %found:2 = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%rows : tensor<3x300xf32>) outs(%lowest, %none : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%x: f32, %best: f32, %at: i32):
    %k = linalg.index 1 : index
    %here = arith.index_cast %k : index to i32
    %greater = arith.maximumf %x, %best : f32
    %is_new = arith.cmpf ogt, %x, %best : f32
    %place = arith.select %is_new, %here, %at : i32
    linalg.yield %greater, %place : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)
  %padding = arith.constant 0 : i32
  %places = vector.transfer_read %found#1[%zero], %padding : tensor<3xi32>, vector<3xi32>
  vector.print %places : vector<3xi32>
  return
}
