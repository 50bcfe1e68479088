// Multiplies a buffer by a number, with one thread for each element.
gpu.module @kernels {
  gpu.func @scale(%data: memref<?xf32>, %factor: f32) kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
    %i = gpu.global_id x
    %old = memref.load %data[%i] : memref<?xf32>
    %new = arith.mulf %old, %factor : f32
    memref.store %new, %data[%i] : memref<?xf32>
    gpu.return
  }
}
