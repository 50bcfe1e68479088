// RUN: translate --mlir-to-cpp --file-id=header
emitc.file "header" {
  include <"cstdint">
  func private @f(i32)
}
emitc.file "source" {
  func @f(%a: i32) {
    return
  }
}
module @inner {
  emitc.verbatim "// both"
}
