// A kernel runs from its gpu.binary, be it a Vulkan shader or an OpenCL kernel.
// RUN: run --device spirv-cpu
// RUN: opt '--pass-pipeline=builtin.module(spirv-attach-target{ver=v1.0 caps=Shader exts=SPV_KHR_storage_buffer_storage_class},convert-gpu-to-spirv,gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary)' | run
// RUN: opt '--pass-pipeline=builtin.module(spirv-attach-target{ver=v1.0 caps=Kernel,Addresses,Int64},convert-gpu-to-spirv,gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary)' | run

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @ramp(%step: f32, %out: memref<2x3xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [3, 1, 1]>} {
      %row = gpu.block_id x
      %column = gpu.thread_id x
      %id = gpu.global_id x
      %integer = arith.index_cast %id : index to i32
      %float = arith.sitofp %integer : i32 to f32
      %value = arith.mulf %float, %step : f32
      memref.store %value, %out[%row, %column] : memref<2x3xf32>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %step = arith.constant 1.5 : f32
    %out = memref.alloc() : memref<2x3xf32>
    gpu.launch_func @kernels::@ramp blocks in (%c2, %c1, %c1) threads in (%c3, %c1, %c1) args(%step : f32, %out : memref<2x3xf32>)
    %all = vector.load %out[%c0, %c0] : memref<2x3xf32>, vector<2x3xf32>
    vector.print %all : vector<2x3xf32>
    return
  }
}
