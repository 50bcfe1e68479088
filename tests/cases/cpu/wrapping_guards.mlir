// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Guards become loop bounds even where the guarded value wraps around inside the workgroup.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c10 = arith.constant 10 : index
  %c20 = arith.constant 20 : index
  %c24 = arith.constant 24 : index
  %c40 = arith.constant 40 : index
  %c72 = arith.constant 72 : index
  %c0_i32 = arith.constant 0 : i32
  %out = memref.alloc() : memref<72xi32>
  scf.for %i = %c0 to %c72 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<72xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c3, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c24, %sy = %c1, %sz = %c1) {
    %id = gpu.global_id x
    %own = arith.index_cast %id : index to i32
    %near_the_top = arith.constant 2147483600 : i32
    %wrapping = arith.addi %own, %near_the_top : i32
    %is_positive = arith.cmpi sgt, %wrapping, %c0_i32 : i32
    %shifted = arith.subi %id, %c10 : index
    %is_outside = arith.cmpi uge, %shifted, %c20 : index
    %is_not_40 = arith.cmpi ne, %id, %c40 : index
    %both = arith.andi %is_positive, %is_outside : i1
    %all_three = arith.andi %both, %is_not_40 : i1
    scf.if %all_three {
      memref.store %own, %out[%id] : memref<72xi32>
    }
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<72xi32>, vector<72xi32>
  vector.print %all : vector<72xi32>
  return
}
