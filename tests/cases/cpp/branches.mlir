// RUN: translate --mlir-to-cpp --declare-variables-at-top
func.func @larger(%a: i32, %b: i32) -> i32 {
  %zero = "emitc.constant"() <{value = 0 : i32}> : () -> i32
  %slot = "emitc.variable"() <{value = #emitc.opaque<"">}> : () -> !emitc.lvalue<i32>
  %set = "emitc.variable"() <{value = 1 : i32}> : () -> !emitc.lvalue<i32>
  %less = emitc.cmp lt, %a, %b : (i32, i32) -> i1
  cf.cond_br %less, ^second, ^done(%a, %zero : i32, i32)
^second:
  emitc.for %i = %zero to %a step %b : i32 {
    %pair:2 = emitc.call_opaque "visit"(%i) : (i32) -> (i32, f32)
  }
  cf.br ^done(%b, %a : i32, i32)
^done(%larger: i32, %other: i32):
  %sum = emitc.expression %larger, %other : (i32, i32) -> i32 {
    %0 = emitc.add %larger, %other : (i32, i32) -> i32
    emitc.yield %0 : i32
  }
  return %sum : i32
}
