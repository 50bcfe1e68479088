// RUN: opt --canonicalize
func.func @constant_sizes(%n: index, %x: f32) -> (tensor<?x?xf32>, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %empty = tensor.empty(%c4, %n) : tensor<?x?xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %rows = tensor.dim %filled, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %filled, %c1 : tensor<?x?xf32>
  return %filled, %rows, %columns : tensor<?x?xf32>, index, index
}

func.func @elements(%x: i32, %t: tensor<4xi32>) -> (i32, i32, i32) {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %table = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %flat = tensor.collapse_shape %table [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %two = tensor.extract %flat[%c1] : tensor<4xi32>
  %changed = tensor.insert %x into %t[%c1] : tensor<4xi32>
  %same = tensor.extract %changed[%c1] : tensor<4xi32>
  // This read is an error at run time, so it stays.
  %outside = tensor.extract %flat[%c9] : tensor<4xi32>
  return %two, %same, %outside : i32, i32, i32
}

func.func @slices(%t: tensor<8xf32>, %part: tensor<2xf32>, %i: index) -> (tensor<2xf32>, tensor<8xf32>, tensor<?xf32>) {
  %c3 = arith.constant 3 : index
  %changed = tensor.insert_slice %part into %t[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
  %again = tensor.extract_slice %changed[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %taken = tensor.extract_slice %t[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %put_back = tensor.insert_slice %taken into %t[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
  %open = tensor.cast %t : tensor<8xf32> to tensor<?xf32>
  %three = tensor.extract_slice %open[%c3] [%c3] [1] : tensor<?xf32> to tensor<?xf32>
  return %again, %put_back, %three : tensor<2xf32>, tensor<8xf32>, tensor<?xf32>
}

// The first cast checks a size, so it stays.
func.func @casts(%t: tensor<?xf32>, %fixed: tensor<4xf32>) -> (tensor<?xf32>, tensor<4xf32>) {
  %checked = tensor.cast %t : tensor<?xf32> to tensor<4xf32>
  %open = tensor.cast %checked : tensor<4xf32> to tensor<?xf32>
  %any = tensor.cast %fixed : tensor<4xf32> to tensor<*xf32>
  %back = tensor.cast %any : tensor<*xf32> to tensor<4xf32>
  return %open, %back : tensor<?xf32>, tensor<4xf32>
}

func.func @transposed_twice(%t: tensor<2x3xf32>, %other: tensor<3x2xf32>, %out: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %once = linalg.transpose ins(%t : tensor<2x3xf32>) outs(%other : tensor<3x2xf32>) permutation = [1, 0]
  %twice = linalg.transpose ins(%once : tensor<3x2xf32>) outs(%out : tensor<2x3xf32>) permutation = [1, 0]
  return %twice : tensor<2x3xf32>
}

// An op on tensors has no effect, but one on memrefs does.
func.func @unused(%t: tensor<4xf32>, %m: memref<4xf32>) {
  %r = linalg.exp ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  linalg.exp ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  return
}
