// RUN: compile --checked --emit mlir

// A load that is skipped gives a matrix of zeros, and the subgroup meets again after the check's branch.
!sums = !gpu.mma_matrix<16x16xf32, "COp">

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.6, [Shader, CooperativeMatrixKHR, VulkanMemoryModel], [SPV_KHR_cooperative_matrix, SPV_KHR_maximal_reconvergence]>,
    #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @copy(%from: memref<32x16xf32>, %to: memref<16x16xf32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %c0 = arith.constant 0 : index
      %row = gpu.block_id x
      %matrix = gpu.subgroup_mma_load_matrix %from[%row, %c0] {leadDimension = 16 : index} : memref<32x16xf32> -> !sums
      gpu.subgroup_mma_store_matrix %matrix, %to[%c0, %c0] {leadDimension = 16 : index} : !sums, memref<16x16xf32>
      gpu.return
    }
  }
}
