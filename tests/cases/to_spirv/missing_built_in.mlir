// RUN: ! compile --target webgpu --emit mlir
gpu.module @kernels {
  gpu.func @lanes(%out: memref<index>) kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
    %lane = gpu.lane_id
    memref.store %lane, %out[] : memref<index>
    gpu.return
  }
}
