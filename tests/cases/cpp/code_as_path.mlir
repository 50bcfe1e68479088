// RUN: ! translate --mlir-to-cpp
emitc.include <"map>\0A#include <injected">
