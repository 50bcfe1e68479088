// RUN: opt --canonicalize

func.func @identities(%a: i32, %b: i32, %x: f32) -> (i32, i32, i32, i1, f32, f32) {
  %ones = arith.constant -1 : i32
  %zero = arith.constant 0 : i32
  %sum = arith.addi %a, %b : i32
  %0 = arith.subi %sum, %b : i32
  %1 = arith.andi %ones, %a : i32
  %same = arith.cmpi eq, %a, %b : i32
  %2 = arith.select %same, %a, %b : i32
  %3 = arith.cmpi ult, %a, %zero : i32
  %minus_zero = arith.constant -0.0 : f32
  %4 = arith.addf %x, %minus_zero : f32
  %negated = arith.negf %x : f32
  %5 = arith.negf %negated : f32
  return %0, %1, %2, %3, %4, %5 : i32, i32, i32, i1, f32, f32
}

// Each of these would change a result, or hide a fault.
func.func @near_misses(%x: f32, %i: index) -> (f32, f32, index, i32, i32) {
  %float_zero = arith.constant 0.0 : f32
  %0 = arith.addf %x, %float_zero : f32
  %1 = arith.mulf %x, %float_zero : f32
  %narrow = arith.index_cast %i : index to i32
  %2 = arith.index_cast %narrow : i32 to index
  %zero = arith.constant 0 : i32
  %wide = arith.constant 32 : i32
  %3 = arith.divsi %wide, %zero : i32
  %4 = arith.shli %wide, %wide : i32
  return %0, %1, %2, %3, %4 : f32, f32, index, i32, i32
}

func.func @regrouping(%a: i32, %b: i8, %c: i8) -> (i32, i32, i1, i64, i32, i32) {
  %two = arith.constant 2 : i32
  %five = arith.constant 5 : i32
  %true = arith.constant true
  %plus = arith.addi %a, %two overflow<nsw> : i32
  %0 = arith.subi %five, %plus : i32
  %twice = arith.muli %two, %a : i32
  %1 = arith.muli %twice, %five : i32
  %less = arith.cmpi slt, %five, %a : i32
  %2 = arith.xori %less, %true : i1
  %wide_b = arith.extui %b : i8 to i32
  %wide_c = arith.extui %c : i8 to i32
  %3 = arith.extsi %wide_b : i32 to i64
  %4 = arith.ori %wide_b, %wide_c : i32
  %5:2 = arith.mului_extended %a, %a : i32
  return %0, %1, %2, %3, %4, %5#0 : i32, i32, i1, i64, i32, i32
}

func.func @constants() -> (vector<3xi8>, f16, i32, f32) {
  %bytes = arith.constant dense<[-128, 7, -7]> : vector<3xi8>
  %twos = arith.constant dense<2> : vector<3xi8>
  %0 = arith.floordivsi %bytes, %twos : vector<3xi8>
  %third = arith.constant 0.33333333 : f32
  %1 = arith.truncf %third upward : f32 to f16
  %poison = ub.poison : i32
  %2 = arith.addi %poison, %poison : i32
  %eight = arith.constant 8.0 : f32
  %3 = math.cbrt %eight : f32
  return %0, %1, %2, %3 : vector<3xi8>, f16, i32, f32
}

// The shift has another result if `index` has 32 bits.
func.func @either_width(%i: index) -> (index, index, index) {
  %one = index.constant 1
  %big = index.constant 4294967296
  %0 = index.add %big, %one
  %1 = index.shru %big, %one
  %next = index.add %i, %one
  %2 = index.add %next, %one
  return %0, %1, %2 : index, index, index
}

// A module's body is a graph, in which ops may depend on each other.
%one = arith.constant 1 : i32
%even = arith.xori %odd, %one : i32
%odd = arith.xori %even, %one : i32
func.func private @use(i32)
func.call @use(%even) : (i32) -> ()
