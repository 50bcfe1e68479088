// RUN: ! run --device interpreter

emitc.func @main() -> i32 {
  %number = call_opaque "rand"() : () -> i32
  return %number : i32
}
