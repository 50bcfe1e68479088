// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.func @precedence(%a: i32, %b: i32, %c: i32) -> i1 {
  %r = expression %a, %b, %c : (i32, i32, i32) -> i1 {
    %0 = add %a, %b : (i32, i32) -> i32
    %1 = mul %0, %c : (i32, i32) -> i32
    %2 = sub %b, %c : (i32, i32) -> i32
    %3 = sub %1, %2 : (i32, i32) -> i32
    %4 = unary_minus %a : (i32) -> i32
    %5 = unary_minus %4 : (i32) -> i32
    %6 = bitwise_left_shift %5, %0 : (i32, i32) -> i32
    %7 = bitwise_and %3, %6 : (i32, i32) -> i32
    %k = "emitc.constant"() <{value = -3 : i32}> : () -> i32
    %8 = cmp lt, %7, %k : (i32, i32) -> i1
    %9 = cast %1 : i32 to i1
    %10 = logical_or %8, %9 : i1, i1
    %11 = conditional %10, %8, %9 : i1
    yield %11 : i1
  }
  return %r : i1
}

emitc.func @placement(%a: i32, %b: i32, %p: !emitc.ptr<i32>) -> i32 {
  %kept = expression %a, %b noinline : (i32, i32) -> i32 {
    %0 = add %a, %b : (i32, i32) -> i32
    yield %0 : i32
  }
  %effect = expression %kept, %b : (i32, i32) -> i32 {
    %0 = add %kept, %b : (i32, i32) -> i32
    %1 = call_opaque "f"(%0, %b) : (i32, i32) -> i32
    %2 = mul %1, %b : (i32, i32) -> i32
    yield %2 : i32
  }
  %shared = expression %effect, %b : (i32, i32) -> i32 {
    %0 = div %effect, %b : (i32, i32) -> i32
    yield %0 : i32
  }
  %operand = expression %shared : (i32) -> i32 {
    %0 = bitwise_not %shared : (i32) -> i32
    yield %0 : i32
  }
  %sum = add %operand, %shared : (i32, i32) -> i32
  %index = expression %sum, %a : (i32, i32) -> i32 {
    %0 = add %sum, %a : (i32, i32) -> i32
    yield %0 : i32
  }
  %cell = subscript %p[%index] : (!emitc.ptr<i32>, i32) -> !emitc.lvalue<i32>
  %stored = expression %a, %b : (i32, i32) -> i32 {
    %0 = rem %a, %b : (i32, i32) -> i32
    yield %0 : i32
  }
  assign %stored : i32 to %cell : <i32>
  %argument = expression %a, %b : (i32, i32) -> i32 {
    %0 = rem %a, %b : (i32, i32) -> i32
    yield %0 : i32
  }
  call_opaque "g"(%argument) : (i32) -> ()
  %read = expression %cell, %p : (!emitc.lvalue<i32>, !emitc.ptr<i32>) -> i32 {
    %0 = load %cell : <i32>
    %1 = apply "*"(%p) : (!emitc.ptr<i32>) -> i32
    %2 = add %0, %1 : (i32, i32) -> i32
    yield %2 : i32
  }
  %far = expression %cell : (!emitc.lvalue<i32>) -> i32 {
    %0 = load %cell : <i32>
    yield %0 : i32
  }
  call_opaque "h"(%read) : (i32) -> ()
  return %far : i32
}
