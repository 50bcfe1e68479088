// RUN: opt --inline-profitable --simplify
// A call now takes four steps.
func.func @steps(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %goes_on = arith.cmpi ugt, %n, %one : i32
  %count = scf.if %goes_on -> i32 {
    %half = arith.shrui %n, %one : i32
    %rest = func.call @steps(%half) : (i32) -> i32
    %more = arith.addi %rest, %one : i32
    scf.yield %more : i32
  } else {
    scf.yield %one : i32
  }
  return %count : i32
}
