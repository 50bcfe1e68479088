// A NUL would end the string early, and turn the rest of the name into operands.
// RUN: ! translate --serialize-spirv

spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {
  spirv.GlobalVariable @"ab\00\01\00\00\00" : !spirv.ptr<f32, Private>
}
