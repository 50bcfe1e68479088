// RUN: opt --convert-to-emitc | translate --mlir-to-cpp
// What is C++ already keeps its unsigned types.
emitc.func @below(%a: i32, %b: i32) -> i1 {
  %x = cast %a : i32 to ui32
  %y = cast %b : i32 to ui32
  %less = cmp lt, %x, %y : (ui32, ui32) -> i1
  return %less : i1
}

func.func @half(%a: ui8) -> ui8 {
  %two = emitc.literal "2" : ui8
  %half = emitc.div %a, %two : (ui8, ui8) -> ui8
  return %half : ui8
}

func.func @least(%a: i32, %b: i32) -> i32 {
  %less = emitc.call @below(%a, %b) : (i32, i32) -> i1
  %least = arith.select %less, %a, %b : i32
  return %least : i32
}
