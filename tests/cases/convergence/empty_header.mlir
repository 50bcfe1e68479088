// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: opt --gpu-kernel-outlining --canonicalize=region-simplify=aggressive | run
// A loop whose header only leads into an inner loop stays a loop of its own.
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
    cf.br ^outer(%zero, %zero : i32, i32)
  ^outer(%start: i32, %so_far: i32):
    cf.br ^inner(%start, %so_far : i32, i32)
  ^inner(%count: i32, %carried: i32):
    %next = arith.addi %count, %one : i32
    %spins = arith.cmpi slt, %count, %lane : i32
    cf.cond_br %spins, ^inner(%next, %carried : i32, i32), ^latch
  ^latch:
    %sum = gpu.subgroup_reduce add %bit : (i32) -> i32
    %result = arith.addi %carried, %sum : i32
    %is_first = arith.cmpi eq, %carried, %zero : i32
    cf.cond_br %is_first, ^outer(%zero, %result : i32, i32), ^done
  ^done:
    memref.store %result, %out[%thread] : memref<4xi32>
    gpu.terminator
  }
  %row = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  return
}
