// RUN: ! run --device interpreter

emitc.func @main() -> i32 {
  %greatest = literal "0x7fffffff" : i32
  %sum = add %greatest, %greatest : (i32, i32) -> i32
  return %sum : i32
}
