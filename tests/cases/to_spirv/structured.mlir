// RUN: opt --convert-scf-to-spirv

func.func @halvings(%start: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %rest, %count = scf.while (%n = %start, %k = %zero) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi ugt, %n, %one : i32
    scf.condition(%more) %n, %k : i32, i32
  } do {
  ^bb0(%n: i32, %k: i32):
    %half = arith.shrui %n, %one : i32
    %next = arith.addi %k, %one : i32
    scf.yield %half, %next : i32, i32
  }
  %is_empty = arith.cmpi eq, %rest, %zero : i32
  %result = scf.if %is_empty -> i32 {
    scf.yield %zero : i32
  } else {
    scf.yield %count : i32
  }
  return %result : i32
}
