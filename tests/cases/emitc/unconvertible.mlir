// RUN: opt --convert-to-emitc --split-input-file --verify-diagnostics
// expected-error @below {{uses tensor<?xf32>, which C++ has no type for}}
func.func @tensor(%t: tensor<?xf32>) {
  return
}

// -----
// expected-error @below {{is defined elsewhere, but C++ cannot refer to that name}}
func.func private @"not a name"()

// -----
// expected-error @below {{cannot be converted to C++}}
gpu.module @kernels {
}
