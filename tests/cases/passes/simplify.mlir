// RUN: opt --simplify

func.func @f(%x: i32, %n: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %r:2 = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %x, %fixed = %x) -> (i32, i32) : i32 {
    %one = arith.constant 1 : i32
    %two = arith.addi %one, %c1 : i32
    %holds = arith.cmpi sgt, %two, %one : i32
    %term = scf.if %holds -> i32 {
      %scaled = arith.muli %two, %i : i32
      scf.yield %scaled : i32
    } else {
      scf.yield %x : i32
    }
    %again = arith.muli %i, %two : i32
    %unused = arith.subi %again, %sum : i32
    %both = arith.ori %term, %again : i32
    %next = arith.addi %sum, %both : i32
    scf.yield %next, %fixed : i32, i32
  }
  %total = arith.addi %r#0, %r#1 : i32
  return %total : i32
}
