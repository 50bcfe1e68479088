// RUN: translate --mlir-to-cpp
// RUN: opt | translate --mlir-to-cpp
// RUN: opt --mlir-print-op-generic | translate --mlir-to-cpp
func.func @constants() {
  %0 = "emitc.constant"() <{value = -7 : i8}> : () -> i8
  %1 = "emitc.constant"() <{value = 255 : ui8}> : () -> ui8
  %2 = "emitc.constant"() <{value = true}> : () -> i1
  %3 = "emitc.constant"() <{value = -1 : index}> : () -> !emitc.size_t
  %4 = "emitc.constant"() <{value = 0.1 : f32}> : () -> f32
  %5 = "emitc.constant"() <{value = 0.1 : f64}> : () -> f64
  %6 = "emitc.constant"() <{value = 1.5 : f16}> : () -> f16
  %7 = "emitc.constant"() <{value = -2.0e10 : bf16}> : () -> bf16
  %8 = "emitc.constant"() <{value = 0x7FC00000 : f32}> : () -> f32
  %9 = "emitc.constant"() <{value = 0xFF800000 : f32}> : () -> f32
  %10 = "emitc.constant"() <{value = -0.0 : f64}> : () -> f64
  %11 = "emitc.constant"() <{value = 1.0e-300 : f64}> : () -> f64
  %12 = "emitc.constant"() <{value = 123456792.0 : f32}> : () -> f32
  %13 = "emitc.constant"() <{value = 0.0 : f32}> : () -> f32
  %20 = "emitc.constant"() <{value = 0.333333333333333333 : f64}> : () -> f64
  %21 = "emitc.constant"() <{value = 0.7 : f32}> : () -> f32
  %22 = "emitc.constant"() <{value = 0.3 : f16}> : () -> f16
  %14 = "emitc.constant"() <{value = #emitc.opaque<"INT_MAX">}> : () -> i32
  %15 = "emitc.constant"() <{value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>}> : () -> tensor<2x2xi32>
  %16 = "emitc.constant"() <{value = dense<1.0> : tensor<2xf32>}> : () -> tensor<2xf32>
  %17 = "emitc.constant"() <{value = dense<true> : tensor<i1>}> : () -> tensor<i1>
  %literal = emitc.literal "M_PI" : f64
  %18 = emitc.add %literal, %5 : (f64, f64) -> f64
  return
}
