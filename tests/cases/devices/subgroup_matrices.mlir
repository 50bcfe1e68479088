// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// -(2 * (a * a^T) + 1), from two products in a loop.
memref.global "private" constant @a : memref<3x5xf16> =
  dense<[[9.0, 1.0, 2.0, 3.0, 4.0], [9.0, -1.0, 0.5, 0.0, 2.0], [9.0, 5.0, 6.0, 7.0, -8.0]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
  %a = memref.get_global @a : memref<3x5xf16>
  %out = memref.alloc() : memref<3x3xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %left = gpu.subgroup_mma_load_matrix %a[%c0, %c1] {leadDimension = 5 : index}
      : memref<3x5xf16> -> !gpu.mma_matrix<3x4xf16, "AOp">
    %right = gpu.subgroup_mma_load_matrix %a[%c0, %c1] {leadDimension = 5 : index, transpose}
      : memref<3x5xf16> -> !gpu.mma_matrix<4x3xf16, "BOp">
    %ones = gpu.subgroup_mma_constant_matrix %one : !gpu.mma_matrix<3x3xf32, "COp">
    %sum = scf.for %i = %c0 to %c2 step %c1 iter_args(%so_far = %ones) -> !gpu.mma_matrix<3x3xf32, "COp"> {
      %next = gpu.subgroup_mma_compute %left, %right, %so_far
        : !gpu.mma_matrix<3x4xf16, "AOp">, !gpu.mma_matrix<4x3xf16, "BOp"> -> !gpu.mma_matrix<3x3xf32, "COp">
      scf.yield %next : !gpu.mma_matrix<3x3xf32, "COp">
    }
    %negated = gpu.subgroup_mma_elementwise negatef %sum
      : (!gpu.mma_matrix<3x3xf32, "COp">) -> !gpu.mma_matrix<3x3xf32, "COp">
    gpu.subgroup_mma_store_matrix %negated, %out[%c0, %c0] {leadDimension = 3 : index}
      : !gpu.mma_matrix<3x3xf32, "COp">, memref<3x3xf32>
    gpu.terminator
  }
  %result = vector.transfer_read %out[%c0, %c0], %one : memref<3x3xf32>, vector<3x3xf32>
  vector.print %result : vector<3x3xf32>
  return
}
