// RUN: run
// RUN: opt --expand-to-core | run --unchecked
// RUN: run --device interpreter
// RUN: opt --canonicalize --cse | run
func.func @numbers() -> vector<2x3x2xi32> {
  %all = arith.constant dense<[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]> : vector<2x3x2xi32>
  return %all : vector<2x3x2xi32>
}

func.func @rearrange(%v: vector<2x3x2xi32>, %one: index) {
  %turned = vector.transpose %v, [2, 0, 1] : vector<2x3x2xi32> to vector<2x2x3xi32>
  vector.print %turned : vector<2x2x3xi32>
  %reshaped = vector.shape_cast %v : vector<2x3x2xi32> to vector<4x3xi32>
  vector.print %reshaped : vector<4x3xi32>
  %slice = vector.extract_strided_slice %reshaped {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]}
      : vector<4x3xi32> to vector<2x2xi32>
  vector.print %slice : vector<2x2xi32>
  %patched = vector.insert_strided_slice %slice, %turned {offsets = [1, 0, 1], strides = [1, 1]}
      : vector<2x2xi32> into vector<2x2x3xi32>
  vector.print %patched : vector<2x2x3xi32>

  %column = vector.extract_strided_slice %reshaped {offsets = [0, 2], sizes = [4, 1], strides = [1, 1]}
      : vector<4x3xi32> to vector<4x1xi32>
  %stretched = vector.broadcast %column : vector<4x1xi32> to vector<2x4x2xi32>
  vector.print %stretched : vector<2x4x2xi32>
  %rows = vector.shuffle %reshaped, %reshaped [7, 0, 2] : vector<4x3xi32>, vector<4x3xi32>
  vector.print %rows : vector<3x3xi32>
  %woven = vector.interleave %rows, %rows : vector<3x3xi32> -> vector<3x6xi32>
  vector.print %woven : vector<3x6xi32>
  %even, %odd = vector.deinterleave %slice : vector<2x2xi32> -> vector<2x1xi32>
  vector.print %odd : vector<2x1xi32>

  %pair = vector.extract %v[%one, 2] : vector<2xi32> from vector<2x3x2xi32>
  vector.print %pair : vector<2xi32>
  %lane = vector.extract %v[%one, %one, %one] : i32 from vector<2x3x2xi32>
  %changed = vector.insert %lane, %reshaped[%one, %one] : i32 into vector<4x3xi32>
  vector.print %changed : vector<4x3xi32>
  %swapped = vector.insert %pair, %slice[%one] : vector<2xi32> into vector<2x2xi32>
  %parts:4 = vector.to_elements %swapped : vector<2x2xi32>
  %reversed = vector.from_elements %parts#3, %parts#2, %parts#1, %parts#0 : vector<2x2xi32>
  vector.print %reversed : vector<2x2xi32>

  %point = vector.broadcast %lane : i32 to vector<i32>
  %doubled = arith.addi %point, %point : vector<i32>
  vector.print %doubled : vector<i32>
  %both = vector.interleave %point, %doubled : vector<i32> -> vector<2xi32>
  vector.print %both : vector<2xi32>
  %halves = vector.bitcast %slice : vector<2x2xi32> to vector<2x4xi16>
  vector.print %halves : vector<2x4xi16>
  %bits = vector.bitcast %pair : vector<2xi32> to vector<16xi4>
  vector.print %bits : vector<16xi4>
  return
}

func.func @main() {
  %one = arith.constant 1 : index
  %v = call @numbers() : () -> vector<2x3x2xi32>
  call @rearrange(%v, %one) : (vector<2x3x2xi32>, index) -> ()
  return
}
