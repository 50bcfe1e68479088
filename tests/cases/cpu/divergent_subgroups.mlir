// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Subgroup ops under a branch that one subgroup skips, in a loop whose trips differ between
// subgroups, and with only some lanes active.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c60 = arith.constant 60 : index
  %c96 = arith.constant 96 : index
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c32_i32 = arith.constant 32 : i32
  %out = memref.alloc() : memref<96xi32>
  scf.for %i = %c0 to %c96 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<96xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c96, %sy = %c1, %sz = %c1) {
    %own = arith.index_cast %tx : index to i32
    %subgroup = gpu.subgroup_id : index
    %summed = scf.for %round = %c0 to %subgroup step %c1 iter_args(%value = %own) -> (i32) {
      %theirs, %valid = gpu.shuffle xor %value, %c1_i32, %c32_i32 : i32
      %sum = arith.addi %value, %theirs : i32
      scf.yield %sum : i32
    }
    %is_late = arith.cmpi uge, %tx, %c60 : index
    %result = scf.if %is_late -> i32 {
      %total = gpu.subgroup_reduce add %summed : (i32) -> i32
      %first = gpu.subgroup_broadcast %own, first_active_lane : i32
      %both = arith.addi %total, %first : i32
      scf.yield %both : i32
    } else {
      scf.yield %summed : i32
    }
    memref.store %result, %out[%tx] : memref<96xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<96xi32>, vector<96xi32>
  vector.print %all : vector<96xi32>
  return
}
