// RUN: run --device interpreter
// A byte is promoted before it is added, an unsigned comparison wins over a signed one, and `main` prints no result.

emitc.global static @digits : !emitc.array<2x2xui8> = dense<[[200, 100], [7, 9]]>

emitc.func @show(%number: i32) {
  %format = literal "\22%d\\n\22" : !emitc.ptr<!emitc.opaque<"const char">>
  call_opaque "std::printf"(%format, %number) : (!emitc.ptr<!emitc.opaque<"const char">>, i32) -> ()
  return
}

emitc.func @main() -> i32 {
  %zero = literal "0" : i32
  %one = literal "1" : i32
  %digits = get_global @digits : !emitc.array<2x2xui8>
  %first = subscript %digits[%zero, %zero] : (!emitc.array<2x2xui8>, i32, i32) -> !emitc.lvalue<ui8>
  %start = address_of %first : !emitc.lvalue<ui8>
  %after = add %start, %one : (!emitc.ptr<ui8>, i32) -> !emitc.ptr<ui8>
  %second = dereference %after : !emitc.ptr<ui8>
  %a = load %first : <ui8>
  %b = load %second : <ui8>
  %sum = add %a, %b : (ui8, ui8) -> i32
  call @show(%sum) : (i32) -> ()

  %minus_one = unary_minus %one : (i32) -> i32
  %unsigned = cast %one : i32 to ui32
  %is_less = cmp lt, %minus_one, %unsigned : (i32, ui32) -> i1
  %answer = cast %is_less : i1 to i32
  switch %answer : i32
  case 0 {
    call @show(%minus_one) : (i32) -> ()
    yield
  }
  default {
    call @show(%one) : (i32) -> ()
  }
  return %zero : i32
}
