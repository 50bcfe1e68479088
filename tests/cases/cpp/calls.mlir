// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.declare_func @twice
emitc.func private @elsewhere(i32, !emitc.array<3xf32>) -> i1 attributes {specifiers = ["extern"]}
emitc.func @twice(%a: i32) -> i32 attributes {specifiers = ["static", "inline"]} {
  %sum = add %a, %a : (i32, i32) -> i32
  return %sum : i32
}

func.func @pair(%a: i32, %t: tuple<i32, f32>, %m: tensor<2x3xf32>) -> (i32, f32) {
  %b = emitc.call @twice(%a) : (i32) -> i32
  %c:2 = emitc.call_opaque "split"(%a, %b) : (i32, i32) -> (i32, f32)
  emitc.call_opaque "log"(%a, %b) {args = [1 : index, #emitc.opaque<"\"text\"">, 0 : index, 5 : i32, @twice], template_args = [f32, 4 : i64, #emitc.opaque<"T">]} : (i32, i32) -> ()
  %d:2 = func.call @pair(%c#0, %t, %m) : (i32, tuple<i32, f32>, tensor<2x3xf32>) -> (i32, f32)
  return %d#0, %c#1 : i32, f32
}
