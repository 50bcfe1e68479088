// RUN: opt --wrap-emitc-func-in-class
emitc.func private @external(i32)

emitc.func @helper(%x: i32) -> i32 {
  return %x : i32
}

emitc.func @model(%input: !emitc.array<4xf32> {emitc.field_ref = ["input"]}, %scale: i32) -> i32 {
  call_opaque "consume"(%input) : (!emitc.array<4xf32>) -> ()
  %result = call @helper(%scale) : (i32) -> i32
  return %result : i32
}
