// RUN: run
// RUN: run --device interpreter
func.func private @putchar(i32) -> i32

func.func @main() {
  %letter = arith.constant 65 : i32
  %written = func.call @putchar(%letter) : (i32) -> i32
  vector.print %written : i32
  return
}
