// RUN: ! compile --emit mlir

gpu.module @kernels {
  gpu.func @clash(%a: memref<f32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3)>},
                  %b: memref<f32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3)>}) kernel {
    gpu.return
  }
}
