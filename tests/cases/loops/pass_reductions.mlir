// RUN: opt --isolate-reductions --simplify
// The inner loop starts from zero, and its result is the one term of the outer loop.
func.func @digits(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c10 = arith.constant 10 : i32
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %c0) -> i32 : i32 {
    %end:2 = scf.while (%x = %i, %sum = %so_far) : (i32, i32) -> (i32, i32) {
      %has_digits = arith.cmpi ne, %x, %c0 : i32
      scf.condition(%has_digits) %sum, %x : i32, i32
    } do {
    ^bb0(%sum: i32, %x: i32):
      %digit = arith.remui %x, %c10 : i32
      %rest = arith.divui %x, %c10 : i32
      %more = arith.addi %sum, %digit : i32
      scf.yield %rest, %more : i32, i32
    }
    scf.yield %end#0 : i32
  }
  return %total : i32
}

// Only a signed comparison picks the magnitude.
func.func @magnitudes(%x: i32) -> (i32, i32, i32) {
  %c0 = arith.constant 0 : i32
  %negated = arith.subi %c0, %x : i32
  %is_negative = arith.cmpi slt, %x, %c0 : i32
  %is_nonzero = arith.cmpi ugt, %x, %c0 : i32
  %magnitude = arith.select %is_negative, %negated, %x : i32
  %opposite = arith.select %is_negative, %x, %negated : i32
  %other = arith.select %is_nonzero, %x, %negated : i32
  return %magnitude, %opposite, %other : i32, i32, i32
}

func.func @guarded_maximum(%guard: i1, %x: i32, %best: i32) -> i32 {
  %is_above = arith.cmpi sgt, %x, %best : i32
  %is_better = arith.andi %guard, %is_above : i1
  %next = arith.select %is_better, %x, %best : i32
  return %next : i32
}
