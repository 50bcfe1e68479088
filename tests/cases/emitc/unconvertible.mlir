// RUN: opt --convert-to-emitc --split-input-file --verify-diagnostics
// expected-error @below {{is defined elsewhere, but C++ cannot refer to that name}}
func.func private @"not a name"()

// -----
// expected-error @below {{cannot be converted to C++}}
gpu.module @kernels {
}

// -----
func.func @mixed(%a: i32) {
  %sum = arith.addi %a, %a : i32
  // expected-error @below {{uses ui32, which the conversion of the code around it would change}}
  %unsigned = emitc.cast %sum : i32 to ui32
  return
}
