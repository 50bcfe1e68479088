// RUN: opt --split-input-file --verify-diagnostics

// expected-error @+1 {{integer return type must be signless}}
%0 = arith.constant 1 : si32

// -----

// expected-error @+1 {{unless it's a vector splat}}
%0 = "arith.constant"() <{value = sparse<[[0]], [1]> : vector<[2]xi32>}> : () -> vector<[2]xi32>

// -----

func.func @narrowing_extension(%a: i32) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.extsi %a : i32 to i16
  return
}

// -----

func.func @equal_widths(%x: f16) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.truncf %x : f16 to bf16
  return
}

// -----

func.func @no_index(%a: i32) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.index_cast %a : i32 to i64
  return
}

// -----

func.func @two_indices(%i: index) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = index.casts %i : index to index
  return
}

// -----

func.func @other_width(%x: f32) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.bitcast %x : f32 to i64
  return
}

// -----

func.func @other_shape(%c: vector<2xi1>, %v: vector<4xf32>) {
  // expected-error @+1 {{same shape}}
  %0 = arith.select %c, %v, %v : vector<2xi1>, vector<4xf32>
  return
}
