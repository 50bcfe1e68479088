// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.include <"cstdint">
emitc.include "local.h"
emitc.global extern @outside : i32
emitc.global static const @table : !emitc.array<2x2xf32> = dense<[[1.0, 2.0], [3.0, 4.0]]>
emitc.global @counter : ui16 = 4
emitc.global const @named : !emitc.opaque<"Config"> = #emitc.opaque<"{1, 2}">
emitc.global static @scratch : !emitc.array<8xi8>
emitc.global const @pointer : !emitc.ptr<i32>

emitc.func @places(%i: index, %p: !emitc.ptr<i32>, %rows: !emitc.array<4x8xi32>, %map: !emitc.opaque<"Map">) {
  %v = "emitc.variable"() <{value = 3 : i32}> : () -> !emitc.lvalue<i32>
  %unset = "emitc.variable"() <{value = #emitc.opaque<"">}> : () -> !emitc.lvalue<!emitc.ptr<i32>>
  %array = "emitc.variable"() <{value = #emitc.opaque<"">}> : () -> !emitc.array<2x3xf64>
  %x = load %v : <i32>
  %cell = subscript %rows[%i, %i] : (!emitc.array<4x8xi32>, index, index) -> !emitc.lvalue<i32>
  assign %x : i32 to %cell : <i32>
  %at = subscript %p[%x] : (!emitc.ptr<i32>, i32) -> !emitc.lvalue<i32>
  %y = load %at : <i32>
  %entry = subscript %map[%y] : (!emitc.opaque<"Map">, i32) -> !emitc.lvalue<i32>
  assign %y : i32 to %entry : <i32>
  %address = address_of %v : !emitc.lvalue<i32>
  %target = dereference %address : !emitc.ptr<i32>
  assign %y : i32 to %target : <i32>
  %again = apply "&"(%cell) : (!emitc.lvalue<i32>) -> !emitc.ptr<i32>
  %value = apply "*"(%again) : (!emitc.ptr<i32>) -> i32
  %counter = get_global @counter : !emitc.lvalue<ui16>
  %count = load %counter : <ui16>
  %table = get_global @table : !emitc.array<2x2xf32>
  %corner = subscript %table[%i, %count] : (!emitc.array<2x2xf32>, index, ui16) -> !emitc.lvalue<f32>
  %z = load %corner : <f32>
  %point = "emitc.variable"() <{value = #emitc.opaque<"{}">}> : () -> !emitc.lvalue<!emitc.opaque<"Point">>
  %field = "emitc.member"(%point) <{member = "x"}> : (!emitc.lvalue<!emitc.opaque<"Point">>) -> !emitc.lvalue<f32>
  assign %z : f32 to %field : <f32>
  %through = "emitc.member_of_ptr"(%unset) <{member = "items"}> : (!emitc.lvalue<!emitc.ptr<i32>>) -> !emitc.array<2xf32>
  %item = subscript %through[%i] : (!emitc.array<2xf32>, index) -> !emitc.lvalue<f32>
  assign %z : f32 to %item : <f32>
  verbatim "#pragma unroll"
  verbatim "use({}, {{ {} });" args %z, %cell : f32, !emitc.lvalue<i32>
  return
}
