// RUN: translate --mlir-to-cpp
// Each value in an expression has its own type, as it would in a statement.
emitc.func @narrow(%x: ui8, %y: ui8, %h: f16) -> i32 {
  %r = expression %x, %y, %h : (ui8, ui8, f16) -> i32 {
    %product = mul %x, %y : (ui8, ui8) -> ui8
    %bits = bitwise_and %product, %y : (ui8, ui8) -> ui8
    %flipped = bitwise_not %bits : (ui8) -> ui8
    %either = bitwise_or %flipped, %x : (ui8, ui8) -> ui8
    %square = mul %h, %h : (f16, f16) -> f16
    %result = call_opaque "overloaded"(%either, %square) : (ui8, f16) -> i32
    yield %result : i32
  }
  return %r : i32
}

emitc.func @wide(%places: i32, %a: i32) -> i64 {
  %r = expression %places, %a : (i32, i32) -> i64 {
    %one = "emitc.constant"() <{value = 1 : i64}> : () -> i64
    %power = bitwise_left_shift %one, %places : (i64, i32) -> i64
    %two = "emitc.constant"() <{value = 2 : ui32}> : () -> ui32
    %half = div %a, %two : (i32, ui32) -> ui32
    %sum = add %a, %a : (i32, i32) -> i64
    %square = mul %sum, %sum : (i64, i64) -> i64
    %part = add %power, %half : (i64, ui32) -> i64
    %total = add %part, %square : (i64, i64) -> i64
    yield %total : i64
  }
  return %r : i64
}

// Only an assignment or a return converts the whole.
emitc.func @whole(%x: ui8) -> ui8 {
  %flag = expression %x : (ui8) -> ui8 {
    %sum = add %x, %x : (ui8, ui8) -> ui8
    yield %sum : ui8
  }
  switch %flag : ui8
  default {
    yield
  }
  %r = expression %x : (ui8) -> ui8 {
    %sum = add %x, %x : (ui8, ui8) -> ui8
    yield %sum : ui8
  }
  return %r : ui8
}
