// Symbols, constants and their decorations survive a binary.
// RUN: translate --serialize-spirv | translate --deserialize-spirv

!buffer = !spirv.ptr<!spirv.struct<Data, (!spirv.matrix<2 x vector<2xf32>> [0, RowMajor, MatrixStride=8], !spirv.rtarray<i16, stride=2> [16])>, StorageBuffer>

spirv.module Logical GLSL450 requires #spirv.vce<v1.4, [Shader, Linkage, Int16, Int64], [SPV_KHR_16bit_storage]> {
  spirv.SpecConstant @width spec_id(0) = 64 : i32
  spirv.SpecConstant @one = 1 : i32
  spirv.SpecConstant @flag spec_id(7) = true
  "spirv.SpecConstantComposite"() <{sym_name = "size", type = vector<3xi32>, constituents = [@width, @one, @one]}> {built_in = "WorkgroupSize"} : () -> ()
  spirv.EXT.SpecConstantCompositeReplicate @widths (@width) : vector<2xi32>
  spirv.GlobalVariable @data bind(1, 2) {coherent} : !buffer
  spirv.GlobalVariable @id built_in("GlobalInvocationId") : !spirv.ptr<vector<3xi32>, Input>
  spirv.GlobalVariable @counter initializer(@width) : !spirv.ptr<i32, Private>
  spirv.GlobalVariable @tile {zero_initialized} : !spirv.ptr<!spirv.array<8 x f32>, Workgroup>
  spirv.func @main() "None" {
    %narrow = spirv.Constant -2 : si16
    %long = spirv.Constant 0x1200000034 : i64
    %table = spirv.Constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32> : !spirv.array<2 x !spirv.array<2 x i32>>
    %points = spirv.Constant [dense<0.5> : vector<2xf32>] : !spirv.array<1 x vector<2xf32>>
    %threes = spirv.EXT.ConstantCompositeReplicate [3 : i32] : vector<4xi32>
    %width = spirv.mlir.referenceof @width : i32
    %twice = spirv.SpecConstantOperation wraps "spirv.IAdd"(%width, %width) : (i32, i32) -> i32
    %data = spirv.mlir.addressof @data : !buffer
    %all = spirv.CompositeConstruct %narrow, %long, %table, %points, %threes
      : (si16, i64, !spirv.array<2 x !spirv.array<2 x i32>>, !spirv.array<1 x vector<2xf32>>, vector<4xi32>)
      -> !spirv.struct<(si16, i64, !spirv.array<2 x !spirv.array<2 x i32>>, !spirv.array<1 x vector<2xf32>>, vector<4xi32>)>
    %result = spirv.FunctionCall @"from elsewhere"(%twice) : (i32) -> i32
    spirv.Return
  }
  spirv.func @"from elsewhere"(i32) -> i32 "None"
    attributes {linkage_attributes = #spirv.linkage_attributes<linkage_name = "other", linkage_type = <Import>>}
  spirv.EntryPoint "GLCompute" @main, @data, @id
  spirv.ExecutionMode @main "DenormPreserve", 32
}
