// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: opt --gpu-kernel-outlining --canonicalize=region-simplify=aggressive | run
// Two blocks that do the same stay apart if that is a subgroup op.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %out = memref.alloc() : memref<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %lane = arith.index_cast %thread : index to i32
    %bit = arith.shli %one, %lane : i32
    %odd = arith.andi %lane, %one : i32
    %is_even = arith.cmpi eq, %odd, %zero : i32
    cf.cond_br %is_even, ^even, ^odd
  ^even:
    %evens = gpu.subgroup_reduce add %bit : (i32) -> i32
    cf.br ^done(%evens : i32)
  ^odd:
    %odds = gpu.subgroup_reduce add %bit : (i32) -> i32
    cf.br ^done(%odds : i32)
  ^done(%result: i32):
    memref.store %result, %out[%thread] : memref<4xi32>
    gpu.terminator
  }
  %row = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  return
}
