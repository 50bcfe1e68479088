// RUN: ! run
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scale() kernel { gpu.return }
  }
  func.func @main() {
    %one = arith.constant 1 : index
    gpu.launch_func @kernels::@scael blocks in (%one, %one, %one) threads in (%one, %one, %one)
    return
  }
}
