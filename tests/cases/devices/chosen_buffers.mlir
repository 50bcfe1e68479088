// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// Buffers that a loop swaps and a select chooses between, which a shader has no pointers for.
memref.global "private" @a : memref<4xi32> = dense<[1, 2, 3, 4]>
memref.global "private" @b : memref<4xi32> = dense<0>

func.func @main() {
  %a = memref.get_global @a : memref<4xi32>
  %b = memref.get_global @b : memref<4xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %last, %other = scf.for %i = %c0 to %c3 step %c1 iter_args(%from = %a, %to = %b) -> (memref<4xi32>, memref<4xi32>) {
      %left = arith.addi %t, %c3 : index
      %wrapped = arith.remui %left, %c4 : index
      %x = memref.load %from[%t] : memref<4xi32>
      %y = memref.load %from[%wrapped] : memref<4xi32>
      %sum = arith.addi %x, %y : i32
      memref.store %sum, %to[%t] : memref<4xi32>
      gpu.barrier
      scf.yield %to, %from : memref<4xi32>, memref<4xi32>
    }
    %own = memref.alloca() : memref<4xi32>
    %is_first = arith.cmpi eq, %t, %c0 : index
    %target = arith.select %is_first, %other, %own : memref<4xi32>
    %result = memref.load %last[%t] : memref<4xi32>
    memref.store %result, %target[%t] : memref<4xi32>
    gpu.terminator
  }
  %all_a = vector.load %a[%c0] : memref<4xi32>, vector<4xi32>
  %all_b = vector.load %b[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %all_a : vector<4xi32>
  vector.print %all_b : vector<4xi32>
  return
}
