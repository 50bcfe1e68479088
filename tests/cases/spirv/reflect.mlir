// What `compile` writes can be described from the binary alone.
// RUN: compile -o - | translate --reflect-spirv

gpu.module @kernels {
  gpu.func @fill(%value: f32, %out: memref<64xf32>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %i = gpu.thread_id x
    memref.store %value, %out[%i] : memref<64xf32>
    gpu.return
  }
}
