// RUN: ! translate --mlir-to-cpp
emitc.func @"f() { injected(); } void g"() {
  return
}
