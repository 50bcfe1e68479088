// RUN: opt --split-input-file --verify-diagnostics
func.func @position(%v: vector<2x4xf32>) {
  // expected-error @below {{has position 4 in a dimension of size 4}}
  %0 = vector.extract %v[1, 4] : f32 from vector<2x4xf32>
  return
}

// -----
func.func @stretch(%v: vector<3xf32>) {
  // expected-error @below {{cannot stretch vector<3xf32> to vector<2x4xf32>}}
  %0 = vector.broadcast %v : vector<3xf32> to vector<2x4xf32>
  return
}

// -----
func.func @slice(%v: vector<4xf32>) {
  // expected-error @below {{has a slice of size 3 at offset 2 in a dimension of size 4}}
  %0 = vector.extract_strided_slice %v {offsets = [2], sizes = [3], strides = [1]} : vector<4xf32> to vector<3xf32>
  return
}

// -----
func.func @kind(%v: vector<4xf32>) {
  // expected-error @below {{cannot combine f32 with 'xor'}}
  %0 = vector.reduction <xor>, %v : vector<4xf32> into f32
  return
}

// -----
func.func @stride(%m: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @below {{needs a memref whose last dimension has stride 1}}
  %0 = vector.load %m[%i] : memref<8xf32, strided<[2]>>, vector<4xf32>
  return
}

// -----
func.func @repeated_write(%m: memref<8xf32>, %i: index, %v: vector<4xf32>) {
  // expected-error @below {{needs distinct dimensions as its map's results}}
  vector.transfer_write %v, %m[%i] {permutation_map = affine_map<(i) -> (0)>} : vector<4xf32>, memref<8xf32>
  return
}

// -----
func.func @sizes(%a: vector<2xf32>, %b: vector<3xf32>, %c: f32) {
  // expected-error @below {{runs loop 0 2 times on the left, but 3 on the right}}
  %0 = vector.contract {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                        iterator_types = ["reduction"]} %a, %b, %c : vector<2xf32>, vector<3xf32> into f32
  return
}

// -----
func.func @mask_shape(%v: vector<4xf32>, %mask: vector<3xi1>) {
  // expected-error @below {{expects its mask to be vector<4xi1>, not vector<3xi1>}}
  %0 = vector.mask %mask { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<3xi1> -> f32
  return
}

// -----
func.func @unmaskable(%v: vector<4xf32>, %mask: vector<4xi1>) {
  // expected-error @below {{cannot mask 'arith.addf'}}
  %0 = vector.mask %mask { arith.addf %v, %v : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  return
}
