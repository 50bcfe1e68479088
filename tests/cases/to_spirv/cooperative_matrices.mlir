// RUN: compile --emit mlir

// Matrices of a shape that the target lists become cooperative, and the module gets the memory model that those need.
!left = !gpu.mma_matrix<16x32xsi8, "AOp">
!right = !gpu.mma_matrix<32x16xsi8, "BOp">
!sums = !gpu.mma_matrix<16x16xi32, "COp">

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.6, [Shader, Int8, StorageBuffer8BitAccess, CooperativeMatrixKHR, VulkanMemoryModel], [SPV_KHR_cooperative_matrix]>,
    #spirv.resource_limits<cooperative_matrix_properties_khr = [#spirv.coop_matrix_props_khr<m_size = 16, n_size = 16, k_size = 32,
      a_type = i8, b_type = i8, c_type = i32, result_type = i32, acc_sat = false, scope = <Subgroup>>]>>} {
  gpu.module @kernels {
    gpu.func @square(%bytes: memref<16x32xi8>, %out: memref<16x16xi32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %c0 = arith.constant 0 : index
      %left = gpu.subgroup_mma_load_matrix %bytes[%c0, %c0] {leadDimension = 32 : index} : memref<16x32xi8> -> !left
      %right = gpu.subgroup_mma_load_matrix %bytes[%c0, %c0] {leadDimension = 32 : index, transpose} : memref<16x32xi8> -> !right
      %start = gpu.subgroup_mma_load_matrix %out[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xi32> -> !sums
      %sums = gpu.subgroup_mma_compute %left, %right, %start : !left, !right -> !sums
      gpu.barrier
      gpu.subgroup_mma_store_matrix %sums, %out[%c0, %c0] {leadDimension = 16 : index} : !sums, memref<16x16xi32>
      gpu.return
    }
  }
}
