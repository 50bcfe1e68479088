// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%least: index, %divisor: index) attributes {no_inline} {
  %r = arith.remsi %least, %divisor : index
  vector.print %r : index
  %q = arith.floordivsi %least, %divisor : index
  vector.print %q : index
  return
}

func.func @main() {
  %least = arith.constant -9223372036854775808 : index
  %divisor = arith.constant -1 : index
  call @faulty(%least, %divisor) : (index, index) -> ()
  return
}
