// RUN: opt "--pass-pipeline=builtin.module(spirv-attach-target{module=^k.*s$ ver=v1.3 caps=Shader},convert-gpu-to-spirv,gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce)),gpu-module-to-binary{format=assembly opts=\"-O2 'a b' --spirv-writer --no-names\"})"

gpu.module @kernels {
  gpu.func @nothing() kernel attributes {known_block_size = array<i32: 2, 1, 1>} {
    gpu.return
  }
}
