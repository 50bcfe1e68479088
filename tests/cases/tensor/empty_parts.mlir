// An empty part starts at the end of the whole.
// RUN: run --device interpreter
// RUN: run
// RUN: opt --one-shot-bufferize | run --device interpreter
func.func @main() {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %none = tensor.empty() : tensor<0xi32>
  %padded = tensor.pad %none low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %seven : i32
  } : tensor<0xi32> to tensor<1xi32>
  %joined = tensor.concat dim(0) %padded, %none : (tensor<1xi32>, tensor<0xi32>) -> tensor<1xi32>
  %only = tensor.extract %joined[%c0] : tensor<1xi32>
  vector.print %only : i32
  return
}
