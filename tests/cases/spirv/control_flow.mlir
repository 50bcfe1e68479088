// Regions become merge instructions and come back, with their results, weights and hints.
// RUN: translate --serialize-spirv | translate --deserialize-spirv

spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader, Linkage, Int64], []> {
  spirv.func @choose(%c: i1, %a: i32, %b: i32) -> i32 "None" {
    // Two edges to one block, with different values.
    %r = spirv.mlir.selection control(Flatten) -> i32 {
      spirv.BranchConditional %c [3, 1], ^merge(%a : i32), ^merge(%b : i32)
    ^merge(%chosen: i32):
      spirv.mlir.merge %chosen : i32
    }
    spirv.ReturnValue %r : i32
  }

  spirv.func @count(%limit: i64) -> i64 "None" {
    %zero = spirv.Constant 0 : i64
    %one = spirv.Constant 1 : i64
    %r = spirv.mlir.loop control(DontUnroll) -> i64 {
      spirv.Branch ^header(%zero : i64)
    ^header(%i: i64):
      spirv.mlir.selection {
        spirv.Switch %i : i64, [default: ^merge, 7: ^leave, 4294967296: ^leave]
      ^leave:
        spirv.ReturnValue %zero : i64
      ^merge:
        spirv.mlir.merge
      }
      %more = spirv.SLessThan %i, %limit : i64
      spirv.BranchConditional %more, ^continue, ^done
    ^continue:
      %next = spirv.IAdd %i, %one : i64
      spirv.Branch ^header(%next : i64)
    ^done:
      spirv.mlir.merge %i : i64
    }
    spirv.ReturnValue %r : i64
  }
}
