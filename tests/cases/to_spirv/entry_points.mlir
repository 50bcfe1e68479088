// RUN: compile --target vulkan1.2 --emit mlir

// Push constants, a size left to specialization, and what a barrier asks of buffers.
gpu.module @kernels {
  gpu.func @rotate(%source: memref<?xi32>, %target: memref<64xi32>, %by: i32) kernel {
    %t = gpu.thread_id x
    %size = gpu.block_dim x
    %value = memref.load %source[%size] : memref<?xi32>
    gpu.barrier
    %sum = arith.addi %value, %by : i32
    memref.store %sum, %target[%t] : memref<64xi32>
    gpu.return
  }
}
