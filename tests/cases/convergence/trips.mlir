// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: opt --gpu-kernel-outlining --canonicalize=region-simplify=aggressive | run
// Threads in different trips do not meet, and all meet after the loop, wherever its blocks stand in the text.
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
    cf.br ^loop(%zero, %zero : i32, i32)
  ^done:
    %all = gpu.subgroup_reduce add %one : (i32) -> i32
    %hundred = arith.constant 100 : i32
    %hundreds = arith.muli %all, %hundred : i32
    %result = arith.addi %hundreds, %kept : i32
    memref.store %result, %out[%thread] : memref<4xi32>
    gpu.terminator
  ^loop(%trip: i32, %so_far: i32):
    %is_mine = arith.cmpi eq, %trip, %odd : i32
    cf.cond_br %is_mine, ^sum, ^latch(%so_far : i32)
  ^latch(%kept: i32):
    %next = arith.addi %trip, %one : i32
    %more = arith.cmpi slt, %trip, %lane : i32
    cf.cond_br %more, ^loop(%next, %kept : i32, i32), ^done
  ^sum:
    %sum = gpu.subgroup_reduce add %bit : (i32) -> i32
    cf.br ^latch(%sum : i32)
  }
  %row = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  return
}
