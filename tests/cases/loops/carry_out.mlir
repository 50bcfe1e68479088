// RUN: run --O0
// RUN: run
// A sum whose carry is used is no reduction: regrouping it would lose the carries.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %trips = arith.constant 1000 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %term = arith.constant 1073741827 : i32
  %low, %high = scf.for %i = %c0 to %trips step %c1 iter_args(%sum = %zero, %carries = %zero) -> (i32, i32) {
    %partial, %carry = arith.addui_extended %sum, %term : i32, i1
    %next = arith.addi %partial, %one : i32
    %wide = arith.extui %carry : i1 to i32
    %more = arith.addi %carries, %wide : i32
    scf.yield %next, %more : i32, i32
  }
  vector.print %low : i32
  vector.print %high : i32
  return
}
