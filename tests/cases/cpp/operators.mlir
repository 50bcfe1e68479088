// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.func @arithmetic(%a: i32, %b: ui8, %x: f32, %p: !emitc.ptr<f32>) -> i32 {
  %sum = add %a, %b : (i32, ui8) -> i32
  %difference = sub %sum, %a : (i32, i32) -> i32
  %product = mul %x, %x : (f32, f32) -> f32
  %quotient = div %difference, %a : (i32, i32) -> i32
  %rest = rem %quotient, %a : (i32, i32) -> i32
  %moved = add %p, %a : (!emitc.ptr<f32>, i32) -> !emitc.ptr<f32>
  %gap = sub %moved, %p : (!emitc.ptr<f32>, !emitc.ptr<f32>) -> !emitc.ptrdiff_t
  %minus = unary_minus %rest : (i32) -> i32
  %plus = unary_plus %minus : (i32) -> i32
  return %plus : i32
}

emitc.func @bits(%a: ui32, %b: ui32) {
  %and = bitwise_and %a, %b : (ui32, ui32) -> ui32
  %or = bitwise_or %and, %b : (ui32, ui32) -> ui32
  %xor = bitwise_xor %or, %b : (ui32, ui32) -> ui32
  %not = bitwise_not %xor : (ui32) -> ui32
  %left = bitwise_left_shift %not, %b : (ui32, ui32) -> ui32
  %right = bitwise_right_shift %left, %b : (ui32, ui32) -> ui32
  return
}

emitc.func @logic(%a: si64, %b: si64) -> si64 {
  %eq = cmp eq, %a, %b : (si64, si64) -> i1
  %ne = cmp ne, %a, %b : (si64, si64) -> i1
  %lt = cmp lt, %a, %b : (si64, si64) -> i1
  %le = cmp le, %a, %b : (si64, si64) -> i1
  %gt = cmp gt, %a, %b : (si64, si64) -> i1
  %ge = cmp ge, %a, %b : (si64, si64) -> i1
  %order = cmp three_way, %a, %b : (si64, si64) -> !emitc.opaque<"std::strong_ordering">
  %both = logical_and %eq, %ne : i1, i1
  %either = logical_or %both, %lt : i1, i1
  %neither = logical_not %either : i1
  %chosen = conditional %neither, %a, %b : si64
  %size = cast %chosen : si64 to !emitc.size_t
  %signed = cast %size : !emitc.size_t to !emitc.ssize_t
  return %chosen : si64
}
