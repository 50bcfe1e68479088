// Host code alone: prints the 50th Fibonacci number.
func.func private @fibonacci(%n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %pair:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %zero, %b = %one) -> (i64, i64) {
    %sum = arith.addi %a, %b : i64
    scf.yield %b, %sum : i64, i64
  }
  return %pair#0 : i64
}

func.func @main() {
  %n = arith.constant 50 : index
  %result = call @fibonacci(%n) : (index) -> i64
  vector.print %result : i64
  return
}
