// RUN: ! run --device vulkan
// REQUIRES: vulkan

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @fill(%cell: memref<i32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 4294967295)>}) kernel {
      %three = arith.constant 3 : i32
      memref.store %three, %cell[] : memref<i32>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %cell = memref.alloc() : memref<i32>
    gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%cell : memref<i32>)
    return
  }
}
