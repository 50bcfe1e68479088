// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
emitc.func @loops(%low: index, %high: index, %step: index, %n: i32, %c: i1) {
  for %i = %low to %high step %step {
    %a = call_opaque "f"(%i) : (index) -> i32
    for %j = %a to %n step %n : i32 {
      %b = call_opaque "g"(%i, %j) : (index, i32) -> i32
    }
    for %j = %a to %n step %n : i32 {
      %b = call_opaque "g"(%i, %j) : (index, i32) -> i32
    }
  }
  %after = call_opaque "f"() : () -> i32
  %limit = expression %after, %n : (i32, i32) -> i32 {
    %sum = add %after, %n : (i32, i32) -> i32
    yield %sum : i32
  }
  for %k = %n to %limit step %n : i32 {
    if %c {
      %t = call_opaque "then"(%k) : (i32) -> i32
    } else {
      %e = call_opaque "otherwise"() : () -> i32
    }
    if %c {
    }
  }
  switch %n : i32
  case 2 {
    %two = call_opaque "two"() : () -> i32
    yield
  }
  case -5 {
    yield
  }
  default {
    call_opaque "rest"() : () -> ()
  }
  %counter = "emitc.variable"() <{value = 0 : i32}> : () -> !emitc.lvalue<i32>
  do {
    %t = call_opaque "step"() : () -> i32
    assign %t : i32 to %counter : <i32>
  } while {
    %more = expression %counter, %n : (!emitc.lvalue<i32>, i32) -> i1 {
      %count = load %counter : <i32>
      %less = cmp lt, %count, %n : (i32, i32) -> i1
      yield %less : i1
    }
    yield %more : i1
  }
  return
}
