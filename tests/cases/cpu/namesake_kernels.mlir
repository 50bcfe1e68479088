// RUN: ! run

// The launch must not hand its number to the inner kernel, which would take it for a buffer.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @twin(%number: index) kernel {
      gpu.return
    }
  }

  module attributes {gpu.container_module} {
    gpu.module @kernels {
      gpu.func @twin(%cell: memref<index>) kernel {
        %c1 = arith.constant 1 : index
        memref.store %c1, %cell[] : memref<index>
        gpu.return
      }
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@twin blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%c1 : index)
    return
  }
}
