// RUN: opt --inline=default-pipeline=''

func.func private @magnitude(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %is_negative = arith.cmpi slt, %x, %zero : i32
  cf.cond_br %is_negative, ^flip, ^keep
^flip:
  %flipped = arith.subi %zero, %x : i32
  return %flipped : i32
^keep:
  return %x : i32
}

func.func private @forward(%x: i32) -> i32 {
  %y = call @magnitude(%x) : (i32) -> i32
  return %y : i32
}

func.func private @recursive() {
  call @recursive() : () -> ()
  return
}

func.func private @marked() attributes {no_inline} {
  return
}

func.func private @taken() {
  return
}

func.func @caller(%x: i32, %c: i1) -> (() -> ()) {
  %y = call @forward(%x) : (i32) -> i32
  scf.if %c {
    %z = func.call @magnitude(%y) : (i32) -> i32
    vector.print %z : i32
  }
  call @recursive() : () -> ()
  call @marked() : () -> ()
  call @taken() : () -> ()
  %f = constant @taken : () -> ()
  return %f : () -> ()
}
