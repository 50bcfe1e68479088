// RUN: opt --split-input-file --verify-diagnostics
func.func @f() {
  // expected-error@+1 {{needs 1 dynamic sizes}}
  %m = memref.alloc() : memref<?xf32>
  return
}

// -----
func.func @f() {
  // expected-error@+1 {{needs 1 symbols}}
  %m = memref.alloc() : memref<4xf32, strided<[?]>>
  return
}

// -----
func.func @f(%m: memref<4x4xf32>, %i: index) {
  // expected-error@+1 {{needs 2 indices}}
  %x = memref.load %m[%i] : memref<4x4xf32>
  return
}

// -----
func.func @f(%m: memref<4xi32>, %x: i32, %i: index) {
  // expected-error@+1 {{needs a float}}
  %y = memref.atomic_rmw addf %x, %m[%i] : (i32, memref<4xi32>) -> i32
  return
}

// -----
func.func @f(%a: memref<4xf32>, %b: memref<5xf32>) {
  // expected-error@+1 {{needs one shape}}
  memref.copy %a, %b : memref<4xf32> to memref<5xf32>
  return
}

// -----
func.func @f(%m: memref<4xf32>) {
  // expected-error@+1 {{cannot cast}}
  %c = memref.cast %m : memref<4xf32> to memref<4xf32, strided<[2]>>
  return
}

// -----
func.func @f(%m: memref<*xf32>) {
  // expected-error@+1 {{cannot cast}}
  %c = memref.cast %m : memref<*xf32> to memref<*xf32>
  return
}

// -----
func.func @f(%m: memref<8x8xf32>) {
  // expected-error@+1 {{must return 'memref<2x2xf32, strided<[8, 1], offset: 8>>'}}
  %v = memref.subview %m[1, 0] [2, 2] [1, 1] : memref<8x8xf32> to memref<2x2xf32>
  return
}

// -----
func.func @f(%m: memref<8xf32>) {
  // expected-error@+1 {{is out of bounds in dimension 0}}
  %v = memref.subview %m[4] [3] [2] : memref<8xf32> to memref<3xf32, strided<[2], offset: 4>>
  return
}

// -----
func.func @f(%m: memref<8xf32>) {
  // expected-error@+1 {{is not given the strides}}
  %v = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [2] : memref<8xf32> to memref<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x4xf32, strided<[8, 1]>>) {
  // expected-error@+1 {{not contiguous}}
  %v = memref.collapse_shape %m [[0, 1]] : memref<4x4xf32, strided<[8, 1]>> into memref<16xf32, strided<[1]>>
  return
}

// -----
func.func @f(%m: memref<8xf32>) {
  // expected-error@+1 {{do not multiply}}
  %v = memref.expand_shape %m [[0, 1]] output_shape [3, 3] : memref<8xf32> into memref<3x3xf32>
  return
}

// -----
func.func @f(%m: memref<2x3xf32>) {
  // expected-error@+1 {{needs a permutation}}
  %v = memref.transpose %m (i, j) -> (i, i) : memref<2x3xf32> to memref<2x2xf32>
  return
}

// -----
func.func @f() {
  // expected-error@+1 {{no 'memref.global'}}
  %g = memref.get_global @nowhere : memref<f32>
  return
}
