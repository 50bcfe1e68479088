// RUN: translate --mlir-to-cpp --declare-variables-at-top
// The places where the text differs from mlir-translate's, which would mean something else.
func.func @swap(%a: i32, %b: i32, %again: i1, %p: !emitc.ptr<!emitc.opaque<"Point">>) -> i32 {
  cf.br ^turn(%a, %b : i32, i32)
^turn(%x: i32, %y: i32):
  cf.cond_br %again, ^turn(%y, %x : i32, i32), ^done
^done:
  %point = emitc.dereference %p : !emitc.ptr<!emitc.opaque<"Point">>
  %field = "emitc.member"(%point) <{member = "x"}> : (!emitc.lvalue<!emitc.opaque<"Point">>) -> !emitc.lvalue<i32>
  emitc.assign %x : i32 to %field : <i32>
  %negative = emitc.literal "-3" : i32
  %positive = emitc.unary_minus %negative : (i32) -> i32
  return %positive : i32
}
