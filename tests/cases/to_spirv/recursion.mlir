// RUN: ! compile --emit mlir

gpu.module @kernels {
  func.func private @forever(%cell: memref<f32>) {
    call @forever(%cell) : (memref<f32>) -> ()
    return
  }
  gpu.func @start(%cell: memref<f32>) kernel {
    func.call @forever(%cell) : (memref<f32>) -> ()
    gpu.return
  }
}
