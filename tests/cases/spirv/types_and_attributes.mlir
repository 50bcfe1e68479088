// RUN: opt
// RUN: opt --mlir-print-op-generic | opt

#limits = #spirv.resource_limits<subgroup_size = 64, max_compute_workgroup_size = [256, 4, 1], max_compute_shared_memory_size = 16384,
  min_subgroup_size = 4, cooperative_matrix_properties_khr = [#spirv.coop_matrix_props_khr<m_size = 8, n_size = 8, k_size = 32,
  a_type = i8, b_type = i8, c_type = i32, result_type = i32, acc_sat = true, scope = <Subgroup>>]>

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, StorageUniform16], [SPV_KHR_8bit_storage]>, api=Vulkan, AMD:DiscreteGPU:12, #limits>,
  note.plain = #spirv.target_env<#spirv.vce<v1.0, [], []>, ARM, #spirv.resource_limits<>>,
  note.enums = [#spirv.memory_access<Aligned|Volatile>, #spirv.ext<SPV_KHR_16bit_storage>, #spirv.version<v1.6>]
} {
  func.func private @entry(f32 {spirv.interface_var_abi = #spirv.interface_var_abi<(0,1), StorageBuffer>},
                           memref<4xf32, #spirv.storage_class<Uniform>> {spirv.interface_var_abi = #spirv.interface_var_abi<(2, 0)>})
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 4, workgroup_size = [8, 2]>}
  func.func private @arrays(!spirv.array<4x!spirv.array<2xi32>, stride=8>, !spirv.rtarray<vector<3xf16>, stride=8>, !spirv.rtarray<si8>)
  func.func private @matrices(!spirv.matrix<3 x vector<2xf64>>, !spirv.coopmatrix<8x16xi8, Subgroup, MatrixA>)
  func.func private @structs(
    !spirv.struct<()>,
    !spirv.struct<(f32 [NonWritable], i1)>,
    !spirv.ptr<!spirv.struct<Pose, (!spirv.matrix<4 x vector<4xf32>> [0, MatrixStride=16, ColMajor], ui32 [64]), Block>, Uniform>,
    !spirv.struct<Node, (i32, !spirv.ptr<!spirv.struct<Node>, CrossWorkgroup>)>)
}
