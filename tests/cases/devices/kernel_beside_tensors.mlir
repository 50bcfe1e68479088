// RUN: run --device cpu
// RUN: run --device spirv-cpu

// A kernel that needs a status buffer, in a program that has tensors too.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @show(%x: i32) kernel {
      gpu.printf "%d\n", %x : i32
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %numbers = arith.constant dense<[3, 4]> : tensor<2xi32>
    %squares = arith.muli %numbers, %numbers : tensor<2xi32>
    %x = tensor.extract %squares[%c1] : tensor<2xi32>
    gpu.launch_func @kernels::@show blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%x : i32)
    return
  }
}
