// RUN: opt --replace-inductions --isolate-reductions --simplify
// The position follows from the counter, and each iteration adds one term to the count.
func.func @count(%a: memref<?xi32>, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %end, %total = scf.for %i = %c0 to %n step %c1 iter_args(%position = %c1, %sum = %zero) -> (index, i32) {
    %x = memref.load %a[%position] : memref<?xi32>
    %is_positive = arith.cmpi sgt, %x, %zero : i32
    %next_sum = scf.if %is_positive -> i32 {
      %more = arith.addi %sum, %x : i32
      scf.yield %more : i32
    } else {
      scf.yield %sum : i32
    }
    %next_position = arith.addi %position, %c3 : index
    scf.yield %next_position, %next_sum : index, i32
  }
  return %total : i32
}
