// RUN: translate --mlir-to-cpp
emitc.func @methods(%map: !emitc.opaque<"Map">, %at: !emitc.ptr<!emitc.opaque<"Map">>, %key: i32) -> i32 {
  %found = member_call_opaque %map "at"(%key) : !emitc.opaque<"Map">, (i32) -> i32
  member_call_opaque %at "set"(%key, %found) {args = [1 : index, 0 : index], template_args = [f32]}
      : !emitc.ptr<!emitc.opaque<"Map">>, (i32, i32) -> ()
  %sum = expression %at, %key : (!emitc.ptr<!emitc.opaque<"Map">>, i32) -> i32 {
    %next = add %at, %key : (!emitc.ptr<!emitc.opaque<"Map">>, i32) -> !emitc.ptr<!emitc.opaque<"Map">>
    %size = member_call_opaque %next "size"() : !emitc.ptr<!emitc.opaque<"Map">>, () -> i32
    yield %size : i32
  }
  return %sum : i32
}
