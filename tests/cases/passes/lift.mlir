// RUN: opt --lift-cf-to-scf

func.func @early_return_and_counted_loop(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %is_negative = arith.cmpi slt, %n, %c0 : i32
  cf.cond_br %is_negative, ^early, ^head(%c0, %c0 : i32, i32)
^early:
  return %c1 : i32
^head(%i: i32, %sum: i32):
  %is_done = arith.cmpi sge, %i, %n : i32
  cf.cond_br %is_done, ^end, ^body
^body:
  %more = arith.addi %sum, %i : i32
  %next = arith.addi %i, %c1 : i32
  cf.br ^head(%next, %more : i32, i32)
^end:
  return %sum : i32
}

// A step of 2 can wrap past the bound, which the counter of an scf.for must not.
func.func @may_wrap(%n: i8) {
  %c2 = arith.constant 2 : i8
  cf.br ^head(%c2 : i8)
^head(%i: i8):
  %goes_on = arith.cmpi slt, %i, %n : i8
  cf.cond_br %goes_on, ^body, ^end
^body:
  vector.print %i : i8
  %next = arith.addi %i, %c2 : i8
  cf.br ^head(%next : i8)
^end:
  return
}

func.func @short_circuit(%a: i1, %b: i1) {
  cf.cond_br %a, ^second, ^else
^second:
  cf.cond_br %b, ^then, ^else
^then:
  vector.print %a : i1
  cf.br ^end
^else:
  vector.print %b : i1
  cf.br ^end
^end:
  return
}

func.func @endless() -> i32 {
  cf.br ^again
^again:
  cf.br ^again
}
