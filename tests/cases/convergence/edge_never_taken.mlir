// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: opt --gpu-kernel-outlining --canonicalize=region-simplify=aggressive | run
// A path out of a loop belongs to it if it has an edge back, even one that is never taken.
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
    %never = arith.constant false
    cf.br ^loop(%zero : i32)
  ^loop(%trip: i32):
    %next = arith.addi %trip, %one : i32
    %leaves = arith.cmpi eq, %trip, %odd : i32
    cf.cond_br %leaves, ^leave, ^loop(%next : i32)
  ^leave:
    %result = gpu.subgroup_reduce add %bit : (i32) -> i32
    cf.cond_br %never, ^loop(%next : i32), ^done
  ^done:
    memref.store %result, %out[%thread] : memref<4xi32>
    gpu.terminator
  }
  %row = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  return
}
