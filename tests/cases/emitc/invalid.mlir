// RUN: opt --split-input-file --verify-diagnostics
emitc.func @effects(%a: i32) -> i32 {
  %0 = expression %a : (i32) -> i32 {
    // expected-error @below {{has side effects, so its expression must use it only once}}
    %next = call_opaque "next"(%a) : (i32) -> i32
    %twice = add %next, %next : (i32, i32) -> i32
    yield %twice : i32
  }
  return %0 : i32
}

// -----
emitc.func @pointers(%p: !emitc.ptr<i32>) {
  // expected-error @below {{can add only an integer or an opaque value to a pointer}}
  %0 = add %p, %p : (!emitc.ptr<i32>, !emitc.ptr<i32>) -> !emitc.ptr<i32>
  return
}

// -----
emitc.func @placeholders(%a: i32) {
  // expected-error @below {{has 2 placeholders, but 1 operands}}
  verbatim "{} + {}" args %a : i32
  return
}

// -----
emitc.func @argument(%map: !emitc.opaque<"Map">) {
  // expected-error @below {{has no operand 0 : index}}
  member_call_opaque %map "clear"() {args = [0 : index]} : !emitc.opaque<"Map">, () -> ()
  return
}

// -----
emitc.func @field() {
  // expected-error @below {{finds no 'emitc.field' called @missing}}
  %0 = get_field @missing : i32
  return
}

// -----
// expected-error @below {{cannot be both static and extern}}
emitc.global extern static @both : i32
