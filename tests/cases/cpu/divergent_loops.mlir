// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Loops that lanes leave at different times, and a division that only some lanes may run.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c43 = arith.constant 43 : index
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c3_i32 = arith.constant 3 : i32
  %c43_i32 = arith.constant 43 : i32
  %c100_i32 = arith.constant 100 : i32
  %out = memref.alloc() : memref<43xi32>
  scf.for %i = %c0 to %c43 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<43xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c43, %sy = %c1, %sz = %c1) {
    %own = arith.index_cast %tx : index to i32
    %start = arith.addi %own, %c1_i32 : i32
    %end, %steps = scf.while (%n = %start, %count = %c0_i32) : (i32, i32) -> (i32, i32) {
      %goes_on = arith.cmpi ne, %n, %c1_i32 : i32
      scf.condition(%goes_on) %n, %count : i32, i32
    } do {
    ^bb0(%n: i32, %count: i32):
      %is_odd = arith.trunci %n : i32 to i1
      %tripled = arith.muli %n, %c3_i32 : i32
      %raised = arith.addi %tripled, %c1_i32 : i32
      %halved = arith.shrui %n, %c1_i32 : i32
      %next = arith.select %is_odd, %raised, %halved : i32
      %counted = arith.addi %count, %c1_i32 : i32
      scf.yield %next, %counted : i32, i32
    }
    %strided = scf.for %i = %own to %c100_i32 step %c43_i32 iter_args(%sum = %c0_i32) -> (i32) : i32 {
      %more = arith.addi %sum, %i : i32
      scf.yield %more : i32
    }
    %counted = scf.for %i = %c0_i32 to %steps step %c1_i32 iter_args(%sum = %strided) -> (i32) : i32 {
      %more = arith.addi %sum, %i : i32
      scf.yield %more : i32
    }
    %divisor = arith.andi %steps, %c3_i32 : i32
    %can_divide = arith.cmpi ne, %divisor, %c0_i32 : i32
    scf.if %can_divide {
      %quotient = arith.divsi %counted, %divisor : i32
      memref.store %quotient, %out[%tx] : memref<43xi32>
    }
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<43xi32>, vector<43xi32>
  vector.print %all : vector<43xi32>
  return
}
