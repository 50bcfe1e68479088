// RUN: opt --convert-gpu-to-spirv

// Each argument gets a binding, unless it asks for one. The workgroup size is that of the launch.
module attributes {gpu.container_module,
    spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @sum(%data: memref<8xf32>, %count: index,
                  %total: memref<f32> {spirv.interface_var_abi = #spirv.interface_var_abi<(1, 5)>}) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %sum = scf.for %i = %c0 to %count step %c1 iter_args(%so_far = %zero) -> f32 {
        %element = memref.load %data[%i] : memref<8xf32>
        %next = arith.addf %so_far, %element : f32
        scf.yield %next : f32
      }
      memref.store %sum, %total[] : memref<f32>
      gpu.return
    }
  }
  func.func @main(%data: memref<8xf32>, %count: index, %total: memref<f32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@sum blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%data : memref<8xf32>, %count : index, %total : memref<f32>)
    return
  }
}
