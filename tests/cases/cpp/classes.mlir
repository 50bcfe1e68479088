// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.class final @Counter {
  emitc.field @count : i32 = 3
  emitc.field @history : !emitc.array<2xf32> = dense<[1.0, 2.0]>
  emitc.field @label : !emitc.opaque<"std::string"> = #emitc.opaque<"\"none\"">
  emitc.field @next : !emitc.ptr<i32> {emitc.name_hint = "next"}
  emitc.func @bump(%i: index) -> i32 {
    %count = get_field @count : i32
    %history = get_field @history : !emitc.array<2xf32>
    %cell = subscript %history[%i] : (!emitc.array<2xf32>, index) -> !emitc.lvalue<f32>
    %last = load %cell : <f32>
    %sum = add %count, %count : (i32, i32) -> i32
    return %sum : i32
  }
}
emitc.class @Empty {
}
emitc.func @after() {
  return
}
