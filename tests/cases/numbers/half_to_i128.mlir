// RUN: opt --convert-arith-to-spirv | run --device interpreter
// The target has f16, which cannot hold the scale of the upper half.
module attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, Int64, Float16], []>, #spirv.resource_limits<>>} {
  memref.global @input : memref<f16> = dense<-300.5>
  func.func @main() {
    %input = memref.get_global @input : memref<f16>
    %half = memref.load %input[] : memref<f16>
    %wide = arith.fptosi %half : f16 to i128
    %low = arith.trunci %wide : i128 to i64
    vector.print %low : i64
    return
  }
}
