// What a kernel prints and asserts survives in its gpu.binary.
// RUN: opt '--pass-pipeline=builtin.module(spirv-attach-target{ver=v1.0 caps=Shader exts=SPV_KHR_storage_buffer_storage_class},convert-gpu-to-spirv,gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary)' | run
// RUN: opt '--pass-pipeline=builtin.module(spirv-attach-target{ver=v1.0 caps=Kernel,Addresses,Int64},convert-gpu-to-spirv,gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary)' | run

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @greet(%count: i32, %scale: f32) kernel {
      %zero = arith.constant 0 : i32
      %is_positive = arith.cmpi sgt, %count, %zero : i32
      cf.assert %is_positive, "the count must be positive"
      gpu.printf "%d times %g\n", %count, %scale : i32, f32
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %count = arith.constant 3 : i32
    %scale = arith.constant 0.5 : f32
    gpu.launch_func @kernels::@greet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%count : i32, %scale : f32)
    return
  }
}
