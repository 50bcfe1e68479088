// RUN: compile --emit mlir

// What a driver must be told: the flags of every float op, that a subgroup meets again after a branch,
// and that a load may run beside the atomics that store the neighbouring bytes.
module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader, GroupNonUniformArithmetic, FloatControls2],
               [SPV_KHR_float_controls2, SPV_KHR_maximal_reconvergence]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%bytes: memref<64xi8>, %scale: f32) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      %thread = gpu.thread_id x
      %size = math.absf %scale : f32
      %square = arith.mulf %size, %size fastmath<nnan,contract> : f32
      %sum = gpu.subgroup_reduce add %square : (f32) -> f32
      %whole = arith.fptosi %sum : f32 to i32
      %byte = arith.trunci %whole : i32 to i8
      %old = memref.load %bytes[%thread] : memref<64xi8>
      %new = arith.xori %old, %byte : i8
      memref.store %new, %bytes[%thread] : memref<64xi8>
      gpu.return
    }
  }
}
