// RUN: run --device interpreter
// A loop rotates what it carries and reads its own counter, which ends next to the largest i8.

func.func @main() {
  %first = arith.constant 100 : i8
  %limit = arith.constant 127 : i8
  %step = arith.constant 13 : i8
  %one = arith.constant 1 : i8
  %two = arith.constant 2 : i8
  %a, %b, %last = scf.for %at = %first to %limit step %step
      iter_args(%x = %one, %y = %two, %z = %one) -> (i8, i8, i8) : i8 {
    scf.yield %y, %x, %at : i8, i8, i8
  }
  vector.print %a : i8
  vector.print %b : i8
  vector.print %last : i8
  return
}
