// RUN: opt --convert-scf-to-cf

func.func @f(%n: index, %c: i1, %x: i32) -> i32 {
  %sum = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x) -> i32 {
    %term = scf.index_switch %i -> i32
    case 4294967296 {
      %negated = arith.subi %x, %x : i32
      scf.yield %negated : i32
    }
    default {
      scf.yield %x : i32
    }
    scf.reduce(%term : i32) {
    ^bb0(%a: i32, %b: i32):
      %added = arith.addi %a, %b : i32
      scf.reduce.return %added : i32
    }
  }
  %last = scf.while (%a = %sum) : (i32) -> i32 {
    scf.if %c {
      vector.print %a : i32
    }
    scf.condition(%c) %a : i32
  } do {
  ^bb0(%b: i32):
    scf.yield %b : i32
  }
  return %last : i32
}
