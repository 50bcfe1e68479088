// RUN: ! compile --emit mlir
func.func @helper() { return }

gpu.module @kernels {
  gpu.func @caller() kernel {
    func.call @helper() : () -> ()
    gpu.return
  }
}
