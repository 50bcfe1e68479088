// RUN: ! run
// RUN: ! run --O0
// A failed check on a lane names the index, the size, the workgroup and the thread.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %c77 = arith.constant 77 : index
  %c300 = arith.constant 300 : index
  %c1000 = arith.constant 1000 : index
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %out = memref.alloc() : memref<300xi32>
  scf.for %i = %c0 to %c300 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<300xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c2, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c2, %sz = %c1) {
    %x = gpu.global_id x
    %y = gpu.global_id y
    %is_last_row = arith.cmpi eq, %y, %c3 : index
    %is_culprit = arith.cmpi eq, %x, %c77 : index
    %both = arith.andi %is_last_row, %is_culprit : i1
    %shift = arith.select %both, %c1000, %c0 : index
    %at = arith.addi %x, %shift : index
    %old = memref.atomic_rmw addi %c1_i32, %out[%at] : (i32, memref<300xi32>) -> i32
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<300xi32>, vector<300xi32>
  vector.print %all : vector<300xi32>
  return
}
