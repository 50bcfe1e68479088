// RUN: ! compile --emit mlir

gpu.module @kernels {
  gpu.func @fixed() kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
    gpu.return
  }
  gpu.func @open() kernel {
    gpu.return
  }
}
