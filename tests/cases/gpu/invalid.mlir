// RUN: opt --split-input-file --verify-diagnostics
func.func @no_container(%n: index) {
  // expected-error@+1 {{expected the closest surrounding module to have the 'gpu.container_module' attribute}}
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}

// -----
module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%x: f32) kernel { gpu.return }
  }
  func.func @wrong_argument(%n: index) {
    // expected-error@+1 {{type of function argument 0 does not match}}
    gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    return
  }
}

// -----
module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k() { gpu.return }
  }
  func.func @not_a_kernel(%n: index) {
    // expected-error@+1 {{kernel function is missing the 'gpu.kernel' attribute}}
    gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}

// -----
gpu.module @m {
  // expected-error@+1 {{expected memory space workgroup in attribution}}
  gpu.func @k() workgroup(%tile: memref<4xf32, #gpu.address_space<private>>) kernel { gpu.return }
}

// -----
gpu.module @m {
  // expected-error@+1 {{expected void return type for kernel function}}
  gpu.func @k(%x: f32) -> f32 kernel { gpu.return %x : f32 }
}

// -----
func.func @bits_of_floats(%x: f32) {
  // expected-error@+1 {{`xor` reduction operation is not compatible with type}}
  %y = gpu.all_reduce xor %x {} : (f32) -> f32
  return
}

// -----
func.func @odd_cluster(%x: f32) {
  // expected-error@+1 {{cluster size 3 is not a power of two}}
  %y = gpu.subgroup_reduce add %x cluster(size = 3) : (f32) -> f32
  return
}

// -----
func.func @far_rotation(%x: f32) {
  // expected-error@+1 {{offset must be in the range [0, 16)}}
  %y, %valid = gpu.rotate %x, 16, 16 : f32
  return
}

// -----
func.func @other_shape(%to: memref<4xf32>, %from: memref<5xf32>) {
  // expected-error@+1 {{arguments have incompatible shape}}
  gpu.memcpy %to, %from : memref<4xf32>, memref<5xf32>
  return
}
