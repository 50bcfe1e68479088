// RUN: opt --one-shot-bufferize

// The argument is copied once. The second update is in place, and the caller gets that buffer.
func.func @chain(%t: tensor<4xf32>, %x: f32, %i: index, %j: index) -> tensor<4xf32> {
  %a = tensor.insert %x into %t[%i] : tensor<4xf32>
  %b = tensor.insert %x into %a[%j] : tensor<4xf32>
  return %b : tensor<4xf32>
}

// %a is read after %b is made, so %b needs a copy. Each buffer is freed after its last use.
func.func @read_later(%x: f32, %i: index, %n: index) -> (f32, f32) {
  %a = tensor.splat %x[%n] : tensor<?xf32>
  %b = tensor.insert %x into %a[%i] : tensor<?xf32>
  %old = tensor.extract %a[%i] : tensor<?xf32>
  %new = tensor.extract %b[%i] : tensor<?xf32>
  return %old, %new : f32, f32
}

// Tiles are updated where they lie, under a branch too, and the loop carries nothing.
func.func @tiles(%x: f32, %skip: i1) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %empty = tensor.empty() : tensor<16xf32>
  %r = scf.for %i = %c0 to %c16 step %c4 iter_args(%t = %empty) -> tensor<16xf32> {
    %tile = tensor.extract_slice %t[%i] [4] [1] : tensor<16xf32> to tensor<4xf32>
    %new = scf.if %skip -> tensor<4xf32> {
      scf.yield %tile : tensor<4xf32>
    } else {
      %filled = linalg.fill ins(%x : f32) outs(%tile : tensor<4xf32>) -> tensor<4xf32>
      scf.yield %filled : tensor<4xf32>
    }
    %next = tensor.insert_slice %new into %t[%i] [4] [1] : tensor<4xf32> into tensor<16xf32>
    scf.yield %next : tensor<16xf32>
  }
  return %r : tensor<16xf32>
}

// Each trip makes a new buffer and frees the old one, with no copy between them.
func.func @steps(%start: tensor<4x4xf32>, %n: index) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty() : tensor<4x4xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %start) -> tensor<4x4xf32> {
    %next = linalg.transpose ins(%t : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) permutation = [1, 0]
    scf.yield %next : tensor<4x4xf32>
  }
  return %r : tensor<4x4xf32>
}

// A private function takes over the tensor that it updates.
func.func private @set(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @calls(%x: f32, %i: index) -> tensor<4xf32> {
  %constant = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %a = call @set(%constant, %x, %i) : (tensor<4xf32>, f32, index) -> tensor<4xf32>
  %b = call @set(%a, %x, %i) : (tensor<4xf32>, f32, index) -> tensor<4xf32>
  return %b : tensor<4xf32>
}
