// RUN: run --device interpreter
// Functions, constructs, variables and structs of the spirv dialect, outside a spirv.module.

spirv.func @halves(%number: i32) -> !spirv.struct<(i32, i32)> "None" {
  %two = spirv.Constant 2 : i32
  %half = spirv.SDiv %number, %two : i32
  %rest = spirv.ISub %number, %half : i32
  %both = spirv.CompositeConstruct %half, %rest : (i32, i32) -> !spirv.struct<(i32, i32)>
  spirv.ReturnValue %both : !spirv.struct<(i32, i32)>
}

spirv.func @main() -> i32 "None" {
  %seven = spirv.Constant 7 : i32
  %total = spirv.Variable init(%seven) : !spirv.ptr<i32, Function>
  %both = spirv.FunctionCall @halves(%seven) : (i32) -> !spirv.struct<(i32, i32)>
  %rest = spirv.CompositeExtract %both[1 : i32] : !spirv.struct<(i32, i32)>
  %is_less = spirv.SLessThan %rest, %seven : i32
  spirv.mlir.selection {
    spirv.BranchConditional %is_less, ^then, ^merge
  ^then:
    spirv.Store "Function" %total, %rest : i32
    spirv.Branch ^merge
  ^merge:
    spirv.mlir.merge
  }
  %result = spirv.Load "Function" %total : i32
  spirv.ReturnValue %result : i32
}
