// RUN: opt --split-input-file --verify-diagnostics

// expected-error @+1 {{offset specification must be given for all members}}
func.func private @f(!spirv.struct<(f32 [0], f32)>)

// -----

// expected-error @+1 {{cannot use index to compose SPIR-V types}}
func.func private @f(!spirv.ptr<index, Function>)

// -----

// expected-error @+1 {{duplicate or unknown parameter 'workgroup'}}
func.func private @f() attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup = [1]>}

// -----

// expected-error @+1 {{cannot specify storage class when attaching to a non-scalar value}}
func.func private @f(memref<4xf32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0), Uniform>})

// -----

func.func @f(%p: !spirv.ptr<!spirv.struct<(f32)>, Function>, %i: i32) {
  // expected-error @+1 {{index must be an integer spirv.Constant}}
  %0 = spirv.AccessChain %p[%i] : !spirv.ptr<!spirv.struct<(f32)>, Function>, i32 -> !spirv.ptr<f32, Function>
  return
}

// -----

func.func @f(%v: vector<2xf32>) {
  // expected-error @+1 {{index 2 is out of bounds}}
  %0 = spirv.CompositeExtract %v[2 : i32] : vector<2xf32>
  return
}

// -----

func.func @f(%m: !spirv.matrix<3 x vector<2xf32>>, %v: vector<2xf32>) {
  // expected-error @+1 {{left operand has 3 columns, but right operand has 2 rows}}
  %0 = spirv.MatrixTimesVector %m, %v : !spirv.matrix<3 x vector<2xf32>>, vector<2xf32> -> vector<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{at most one of these four memory constraints}}
  spirv.MemoryBarrier <Device>, <Acquire|Release>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{must be the loop continue block}}
  spirv.mlir.loop {
    spirv.Branch ^header
  ^header:
    spirv.Branch ^body
  ^body:
    spirv.Branch ^merge
  ^merge:
    spirv.mlir.merge
  }
  return
}

// -----

spirv.module Logical GLSL450 {
  spirv.func @f() -> i32 "None" {
    // expected-error @+1 {{does not return what a function of type}}
    spirv.Return
  }
}

// -----

spirv.module Logical GLSL450 {
  // expected-error @+1 {{function 'missing' not found}}
  spirv.EntryPoint "GLCompute" @missing
}
