// RUN: ! launch --kernel main --groups 1 --device vulkan
// REQUIRES: vulkan

spirv.module @clocked Logical GLSL450 requires #spirv.vce<v1.3, [Shader, ShaderClockKHR], [SPV_KHR_shader_clock]> {
  spirv.func @main() "None" {
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
