// RUN: run --device interpreter
// RUN: opt --lift-cf-to-scf | run --device interpreter
// RUN: opt --lift-cf-to-scf --canonicalize --convert-scf-to-cf | run

// The loop can be entered at either block, and left from both.
func.func @walk(%start: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c50 = arith.constant 50 : i32
  %is_odd = arith.trunci %start : i32 to i1
  cf.cond_br %is_odd, ^triple(%start : i32), ^step(%start, %c1 : i32, i32)
^triple(%x: i32):
  %tripled = arith.muli %x, %c3 : i32
  %is_large = arith.cmpi sgt, %tripled, %c50 : i32
  cf.cond_br %is_large, ^large, ^step(%tripled, %x : i32, i32)
^step(%y: i32, %stride: i32):
  %stepped = arith.addi %y, %stride : i32
  cf.switch %stepped : i32, [default: ^triple(%stepped : i32), 16: ^found, 5: ^step(%stepped, %c3 : i32, i32)]
^large:
  return %tripled : i32
^found:
  %negated = arith.subi %c1, %stepped : i32
  return %negated : i32
}

func.func @main() {
  %c1 = arith.constant 1 : i32
  %c7 = arith.constant 7 : i32
  scf.for %start = %c1 to %c7 step %c1 : i32 {
    %end = func.call @walk(%start) : (i32) -> i32
    vector.print %end : i32
  }
  return
}
