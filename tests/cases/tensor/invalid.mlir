// RUN: opt --split-input-file --verify-diagnostics
func.func @f() {
  // expected-error@+1 {{needs 1 dynamic sizes}}
  %r = tensor.empty() : tensor<?xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{needs 2 indices}}
  %r = tensor.extract %t[%i] : tensor<4x6xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{cannot cast}}
  %r = tensor.cast %t : tensor<4x6xf32> to tensor<?x5xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{cannot cast the bits}}
  %r = tensor.bitcast %t : tensor<4x6xf32> to tensor<4x6xi64>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{out of bounds in dimension 1}}
  %r = tensor.extract_slice %t[0, 2] [4, 3] [1, 2] : tensor<4x6xf32> to tensor<4x3xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{needs a slice of 'tensor<1x?xf32>'}}
  %r = tensor.extract_slice %t[0, 0] [1, %i] [1, 1] : tensor<4x6xf32> to tensor<3xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %i: index) {
  // expected-error@+1 {{sizes do not multiply}}
  %r = tensor.collapse_shape %t [[0, 1]] : tensor<4x6xf32> into tensor<25xf32>
  return
}

// -----
func.func @f(%t: tensor<4xf32>, %s: tensor<1xindex>) {
  // expected-error@+1 {{cannot arrange 4 elements as 5}}
  %r = tensor.reshape %t(%s) : (tensor<4xf32>, tensor<1xindex>) -> tensor<5xf32>
  return
}

// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error@+1 {{differ only in the joined dimension}}
  %r = tensor.concat dim(0) %a, %b : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x?xf32>
  return
}

// -----
func.func @f(%t: tensor<4xf32>, %x: f32) {
  // expected-error@+1 {{not that of the padded source}}
  %r = tensor.pad %t low[1] high[1] { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<4xf32> to tensor<5xf32>
  return
}

// -----
func.func @f() {
  // expected-error@+1 {{yielded values}}
  %r = tensor.generate { ^bb0(%i: index): tensor.yield %i : index } : tensor<4xf32>
  return
}

// -----
func.func @f(%t: tensor<4x6xf32>, %at: tensor<3x2xindex>) {
  // expected-error@+1 {{last dimension has size 1}}
  %r = tensor.gather %t[%at] gather_dims([0]) : (tensor<4x6xf32>, tensor<3x2xindex>) -> tensor<3x6xf32>
  return
}

// -----
func.func @f(%t: tensor<4xf32>, %m: memref<4xf32>) {
  // expected-error@+1 {{needs 'writable'}}
  bufferization.materialize_in_destination %t in %m : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}
