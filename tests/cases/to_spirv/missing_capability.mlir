// RUN: ! compile --emit mlir --target webgpu

gpu.module @kernels {
  gpu.func @widen(%cell: memref<f32>) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %x = memref.load %cell[] : memref<f32>
    %wide = arith.extf %x : f32 to f64
    %square = arith.mulf %wide, %wide : f64
    %narrow = arith.truncf %square : f64 to f32
    memref.store %narrow, %cell[] : memref<f32>
    gpu.return
  }
}
