// RUN: ! run --entry-point-result=f32

func.func @main() -> i32 {
  %one = arith.constant 1 : i32
  return %one : i32
}
