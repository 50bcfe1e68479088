// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// Aligned matrices of the shapes that drivers have: 8 by 8 on lavapipe, and 16 by 16 on most GPUs.
!a8 = !gpu.mma_matrix<8x8xf16, "AOp">
!b8 = !gpu.mma_matrix<8x8xf16, "BOp">
!c8 = !gpu.mma_matrix<8x8xf32, "COp">
!a16 = !gpu.mma_matrix<16x16xf16, "AOp">
!b16 = !gpu.mma_matrix<16x16xf16, "BOp">
!c16 = !gpu.mma_matrix<16x16xf32, "COp">
!staged = memref<32x32xf16, #gpu.address_space<workgroup>>

// 1 - a * a^T, by way of workgroup memory, for the matrix that starts at row and column 8.
func.func private @product_8(%a: memref<32x32xf16>, %out: memref<32x32xf32>, %row: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %bytes = arith.constant 2048 : i32
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) dynamic_shared_memory_size %bytes {
    %shared = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %copy = memref.view %shared[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to !staged
    scf.for %i = %c0 to %c32 step %c1 {
      %element = memref.load %a[%i, %tx] : memref<32x32xf16>
      memref.store %element, %copy[%i, %tx] : !staged
    }
    gpu.barrier
    %subgroup = gpu.subgroup_id : index
    %is_first = arith.cmpi eq, %subgroup, %c0 : index
    scf.if %is_first {
      %left = gpu.subgroup_mma_load_matrix %a[%row, %c8] {leadDimension = 32 : index} : memref<32x32xf16> -> !a8
      %right = gpu.subgroup_mma_load_matrix %copy[%c8, %c8] {leadDimension = 32 : index, transpose} : !staged -> !b8
      %ones = gpu.subgroup_mma_constant_matrix %one : !c8
      %zeros = gpu.subgroup_mma_elementwise subf %ones, %ones : (!c8, !c8) -> !c8
      %product = gpu.subgroup_mma_compute %left, %right, %zeros : !a8, !b8 -> !c8
      %result = gpu.subgroup_mma_elementwise subf %ones, %product : (!c8, !c8) -> !c8
      gpu.subgroup_mma_store_matrix %result, %out[%c0, %c8] {leadDimension = 32 : index} : !c8, memref<32x32xf32>
    }
    gpu.terminator
  }
  %corner = vector.transfer_read %out[%c1, %c8], %one : memref<32x32xf32>, vector<2x4xf32>
  vector.print %corner : vector<2x4xf32>
  return
}

// 1 - a * a^T, by way of workgroup memory, for the matrix that starts at row and column 16.
func.func private @product_16(%a: memref<32x32xf16>, %out: memref<32x32xf32>, %row: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %bytes = arith.constant 2048 : i32
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) dynamic_shared_memory_size %bytes {
    %shared = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %copy = memref.view %shared[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to !staged
    scf.for %i = %c0 to %c32 step %c1 {
      %element = memref.load %a[%i, %tx] : memref<32x32xf16>
      memref.store %element, %copy[%i, %tx] : !staged
    }
    gpu.barrier
    %subgroup = gpu.subgroup_id : index
    %is_first = arith.cmpi eq, %subgroup, %c0 : index
    scf.if %is_first {
      %left = gpu.subgroup_mma_load_matrix %a[%row, %c16] {leadDimension = 32 : index} : memref<32x32xf16> -> !a16
      %right = gpu.subgroup_mma_load_matrix %copy[%c16, %c16] {leadDimension = 32 : index, transpose} : !staged -> !b16
      %ones = gpu.subgroup_mma_constant_matrix %one : !c16
      %zeros = gpu.subgroup_mma_elementwise subf %ones, %ones : (!c16, !c16) -> !c16
      %product = gpu.subgroup_mma_compute %left, %right, %zeros : !a16, !b16 -> !c16
      %result = gpu.subgroup_mma_elementwise subf %ones, %product : (!c16, !c16) -> !c16
      gpu.subgroup_mma_store_matrix %result, %out[%c0, %c16] {leadDimension = 32 : index} : !c16, memref<32x32xf32>
    }
    gpu.terminator
  }
  %corner = vector.transfer_read %out[%c1, %c16], %one : memref<32x32xf32>, vector<2x4xf32>
  vector.print %corner : vector<2x4xf32>
  return
}

func.func @main() {
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %a = memref.alloc() : memref<32x32xf16>
  %out = memref.alloc() : memref<32x32xf32>
  affine.for %i = 0 to 32 {
    affine.for %j = 0 to 32 {
      %number = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11 - 4)>(%i, %j)
      %word = arith.index_cast %number : index to i32
      %half = arith.sitofp %word : i32 to f16
      affine.store %half, %a[%i, %j] : memref<32x32xf16>
    }
  }
  call @product_8(%a, %out, %c8) : (memref<32x32xf16>, memref<32x32xf32>, index) -> ()
  call @product_16(%a, %out, %c16) : (memref<32x32xf16>, memref<32x32xf32>, index) -> ()
  return
}
