// RUN: opt --one-shot-bufferize

// The body may become a kernel, so it must not mention a freed buffer. The size of %a is read ahead, and %b stays alive.
func.func @sizes(%n: index, %axis: index, %x: i64) -> (i64, i64, tensor<4xindex>) {
  %c0 = arith.constant 0 : index
  %a = tensor.splat %x[%n] : tensor<?xi64>
  %b = tensor.splat %x[%n] : tensor<?xi64>
  %y = tensor.extract %a[%c0] : tensor<?xi64>
  %z = tensor.extract %b[%c0] : tensor<?xi64>
  %sizes = tensor.generate {
  ^bb0(%i: index):
    %first = tensor.dim %a, %c0 : tensor<?xi64>
    %any = tensor.dim %b, %axis : tensor<?xi64>
    %sum = arith.addi %first, %any : index
    tensor.yield %sum : index
  } : tensor<4xindex>
  return %y, %z, %sizes : i64, i64, tensor<4xindex>
}
