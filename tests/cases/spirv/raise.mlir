// A call with a pointer, a local variable, a table, push constants and a padded buffer.
// RUN: opt --convert-spirv-to-gpu --lift-cf-to-scf --canonicalize --cse

!points = !spirv.ptr<!spirv.struct<(!spirv.rtarray<vector<3xf32>, stride=16> [16])>, StorageBuffer>
!push = !spirv.ptr<!spirv.struct<(i32 [0], f32 [4])>, PushConstant>
!table = !spirv.ptr<!spirv.array<3 x f32>, Function>

spirv.module Logical GLSL450 {
  spirv.GlobalVariable @points bind(0, 0) : !points
  spirv.GlobalVariable @push : !push
  spirv.GlobalVariable @lane built_in("LocalInvocationId") : !spirv.ptr<vector<3xi32>, Input>
  spirv.func @scale(%cell: !spirv.ptr<f32, Function>, %by: f32) "None" {
    %old = spirv.Load "Function" %cell : f32
    %new = spirv.FMul %old, %by : f32
    spirv.Store "Function" %cell, %new : f32
    spirv.Return
  }
  spirv.func @main() "None" {
    %zero = spirv.Constant 0 : i32
    %one = spirv.Constant 1 : i32
    %weights = spirv.Constant dense<[0.25, 0.5, 0.25]> : tensor<3xf32> : !spirv.array<3 x f32>
    %table = spirv.Variable init(%weights) : !table
    %cell = spirv.Variable : !spirv.ptr<f32, Function>
    %lane = spirv.mlir.addressof @lane : !spirv.ptr<vector<3xi32>, Input>
    %ids = spirv.Load "Input" %lane : vector<3xi32>
    %x = spirv.CompositeExtract %ids[0 : i32] : vector<3xi32>
    %weight = spirv.AccessChain %table[%x] : !table, i32 -> !spirv.ptr<f32, Function>
    spirv.CopyMemory "Function" %cell, "Function" %weight : f32
    %push = spirv.mlir.addressof @push : !push
    %member = spirv.AccessChain %push[%one] : !push, i32 -> !spirv.ptr<f32, PushConstant>
    %gain = spirv.Load "PushConstant" %member : f32
    spirv.FunctionCall @scale(%cell, %gain) : (!spirv.ptr<f32, Function>, f32) -> ()
    %points = spirv.mlir.addressof @points : !points
    %y = spirv.AccessChain %points[%zero, %x, %one] : !points, i32, i32, i32 -> !spirv.ptr<f32, StorageBuffer>
    spirv.CopyMemory "StorageBuffer" %y, "Function" %cell : f32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @lane
  spirv.ExecutionMode @main "LocalSize", 3, 1, 1
}
