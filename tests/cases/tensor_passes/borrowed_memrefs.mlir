// RUN: opt --one-shot-bufferize

// A tensor stays in its memref if nothing is written until its last use.
func.func @in_place(%m: memref<8xf32>, %i: index) {
  %t = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  %half = tensor.extract_slice %t[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %x = tensor.extract %half[%i] : tensor<4xf32>
  memref.store %x, %m[%i] : memref<8xf32>
  return
}

// Here a view of it outlives a store.
func.func @copied(%m: memref<8xf32>, %i: index, %x: f32) -> f32 {
  %t = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  %half = tensor.extract_slice %t[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  memref.store %x, %m[%i] : memref<8xf32>
  %y = tensor.extract %half[%i] : tensor<4xf32>
  return %y : f32
}
