// RUN: opt --split-input-file --verify-diagnostics

func.func @loaded_subscript(%list: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    // expected-note @+1 {{it is defined here}}
    %j = affine.load %list[%i] : memref<4xindex>
    // expected-error @+1 {{operand cannot be used as a dimension id}}
    %k = affine.load %list[%j] : memref<4xindex>
  }
  return
}

// -----

func.func @counter_as_symbol() {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{dimensional operand cannot be used as a symbol}}
    %0 = affine.apply affine_map<()[s0] -> (s0)>()[%i]
  }
  return
}

// -----

func.func @too_few_subscripts(%data: memref<4x4xf32>) {
  // expected-error @+1 {{affine map num results must equal memref rank}}
  %0 = affine.load %data[0] : memref<4x4xf32>
  return
}

// -----

func.func @standing_still() {
  // expected-error @+1 {{expected step to be a positive integer}}
  affine.for %i = 0 to 4 step 0 {
  }
  return
}

// -----

func.func @no_keyword(%n: index) {
  // expected-error @+1 {{requires 'min' prefix}}
  affine.for %i = 0 to affine_map<()[s0] -> (s0, 4)>()[%n] {
  }
  return
}

// -----

func.func @no_other_value(%x: f32) {
  // expected-error @+1 {{must have an else block}}
  %0 = affine.if affine_set<() : (1 >= 0)>() -> f32 {
    affine.yield %x : f32
  }
  return
}

// -----

func.func @integer_sum_of_floats(%x: f32) {
  // expected-error @+1 {{result type cannot match reduction attribute}}
  %0 = affine.parallel (%i) = (0) to (4) reduce ("addi") -> f32 {
    affine.yield %x : f32
  }
  return
}

// -----

func.func @empty_digit(%i: index) {
  // expected-error @+1 {{no basis element may be statically non-positive}}
  %0:2 = affine.delinearize_index %i into (4, 0) : index, index
  return
}
