// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
#vulkan = #spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>
!accumulator = !gpu.mma_matrix<16x16xf32, "COp">
module attributes {gpu.container_module} {
  gpu.module @kernels [#vulkan] attributes {app.tag} {
    gpu.func @everything(%x: f32 {app.scale}, %data: memref<16x16xf32>)
        workgroup(%tile: memref<4xf32, #gpu.address_space<workgroup>> {app.rank = 1})
        private(%own: memref<1xf32, #gpu.address_space<private>>)
        kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %thread = gpu.thread_id x upper_bound 32
      %blocks = gpu.cluster_dim_blocks z
      %lane = gpu.lane_id upper_bound 32
      %subgroup = gpu.subgroup_id : index
      %sum = gpu.all_reduce add %x uniform {} : (f32) -> f32
      %product = gpu.all_reduce %x {
      ^bb0(%left: f32, %right: f32):
        %both = arith.mulf %left, %right : f32
        gpu.yield %both : f32
      } : (f32) -> f32
      %quads = gpu.subgroup_reduce maxnumf %x cluster(size = 4, stride = 2) : (f32) -> f32
      %one = arith.constant 1 : i32
      %swapped, %has_partner = gpu.shuffle xor %x, %one, %one : f32
      %rotated, %rotates = gpu.rotate %x, 1, 16 : f32
      %second = gpu.subgroup_broadcast %x, specific_lane %one : f32
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %filled = gpu.subgroup_mma_constant_matrix %x : !accumulator
      %doubled = gpu.subgroup_mma_elementwise addf %filled, %filled : (!accumulator, !accumulator) -> !accumulator
      gpu.subgroup_mma_store_matrix %doubled, %data[%thread, %thread] {leadDimension = 16 : index} : !accumulator, memref<16x16xf32>
      %part = gpu.warp_execute_on_lane_0(%lane)[32] args(%x : f32) -> (vector<1xf32>) {
      ^bb0(%scalar: f32):
        %whole = vector.broadcast %scalar : f32 to vector<32xf32>
        gpu.yield %whole : vector<32xf32>
      }
      gpu.printf "x is %f\n", %x : f32
      gpu.barrier
      gpu.return
    }
  }
  gpu.binary @compiled <#gpu.select_object<0>> [#gpu.object<#vulkan, properties = {O = 2},
      kernels = #gpu.kernel_table<[#gpu.kernel_metadata<"z", (i32) -> (), metadata = {a = 1}>, #gpu.kernel_metadata<"a", () -> ()>]>,
      bin = "\03\02">]
  func.func @host(%n: index, %x: f32, %data: memref<16x16xf32>, %bytes: i32, %long: i64) attributes {app.mappings = [
      #gpu.thread<x>, #gpu.block<linear_dim_0>, #gpu.mask<0x0f>, #gpu.memory_space<workgroup>,
      #gpu.loop_dim_map<bound = (d0) -> (d0), processor = block_x, map = (d0) -> (d0 * 2)>]} {
    %start = gpu.wait async
    %ran = gpu.launch_func async [%start] @kernels::@everything clusters in (%n, %n, %n) blocks in (%n, %n, %n)
        threads in (%n, %n, %n) dynamic_shared_memory_size %bytes args(%x : f32, %data : memref<16x16xf32>)
    gpu.launch_func <%bytes : i32> @compiled::@a blocks in (%long, %long, %long) threads in (%long, %long, %long) : i64
    gpu.launch clusters(%cx, %cy, %cz) in (%ccx = %n, %ccy = %n, %ccz = %n) blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
        threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) module(@outlined) workgroup(%tile: memref<4xf32, 3>) {
      gpu.printf "%d %d %d\n", %cx, %bx, %sx : index, index, index
      gpu.terminator
    }
    %buffer, %allocated = gpu.alloc async [%start] (%n) : memref<?xf32>
    %shared = gpu.alloc host_shared () : memref<16x16xf32>
    gpu.memcpy %shared, %data : memref<16x16xf32>, memref<16x16xf32>
    %set = gpu.memset async %buffer, %x : memref<?xf32>, f32
    gpu.dealloc [%set] %buffer : memref<?xf32>
    gpu.wait [%ran, %allocated]
    return
  }
}
