// RUN: ! run --device interpreter
// The interpreter keeps its own stack, and that has an end too.

func.func @main() {
  call @main() : () -> ()
  return
}
