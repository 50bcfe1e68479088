// RUN: opt --canonicalize
func.func @constants() -> (vector<3x2xi32>, i32, vector<2xi16>) {
  %c = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %turned = vector.transpose %c, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  %one = arith.constant 1 : index
  %lane = vector.extract %turned[2, %one] : i32 from vector<3x2xi32>
  %bytes = arith.constant dense<1> : vector<4xi8>
  %words = vector.bitcast %bytes : vector<4xi8> to vector<2xi16>
  return %turned, %lane, %words : vector<3x2xi32>, i32, vector<2xi16>
}

func.func @extract_looks_through_moves(%v: vector<2x4xf32>, %x: f32) -> (f32, f32, vector<4xf32>) {
  %patched = vector.insert %x, %v[1, 2] : f32 into vector<2x4xf32>
  %flat = vector.shape_cast %patched : vector<2x4xf32> to vector<8xf32>
  %inserted = vector.extract %flat[6] : f32 from vector<8xf32>
  %kept = vector.extract %flat[3] : f32 from vector<8xf32>
  %row = vector.extract %patched[0] : vector<4xf32> from vector<2x4xf32>
  return %inserted, %kept, %row : f32, f32, vector<4xf32>
}

func.func @moves_that_cancel(%v: vector<2x2xf32>) -> (vector<2x2xf32>, vector<2x2xf32>) {
  %once = vector.transpose %v, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
  %twice = vector.transpose %once, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
  %e:4 = vector.to_elements %v : vector<2x2xf32>
  %again = vector.from_elements %e#0, %e#1, %e#2, %e#3 : vector<2x2xf32>
  return %twice, %again : vector<2x2xf32>, vector<2x2xf32>
}

func.func @broadcasts(%x: f32, %y: f32, %row: vector<4xf32>, %old: vector<2xf32>)
    -> (vector<2xf32>, vector<2xf32>, vector<3x2x4xf32>) {
  %same = vector.from_elements %x, %x : vector<2xf32>
  %half = vector.insert %x, %old[0] : f32 into vector<2xf32>
  %whole = vector.insert %y, %half[1] : f32 into vector<2xf32>
  %rows = vector.broadcast %row : vector<4xf32> to vector<2x3x4xf32>
  %turned = vector.transpose %rows, [1, 0, 2] : vector<2x3x4xf32> to vector<3x2x4xf32>
  return %same, %whole, %turned : vector<2xf32>, vector<2xf32>, vector<3x2x4xf32>
}

func.func @masks(%m: memref<8xf32>, %i: index, %v: vector<4xf32>, %some: vector<4xi1>) -> (vector<4xf32>, vector<4xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %all = vector.create_mask %c9 : vector<4xi1>
  %none = vector.create_mask %c0 : vector<4xi1>
  %loaded = vector.maskedload %m[%i], %all, %v : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i], %none, %v : memref<8xf32>, vector<4xi1>, vector<4xf32>
  %steps = vector.step : vector<4xindex>
  %gathered = vector.gather %m[%i] [%steps], %some, %v
      : memref<8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %sum = vector.mask %all { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  return %loaded, %gathered, %sum : vector<4xf32>, vector<4xf32>, f32
}

func.func @transfers(%m: memref<8xf32>, %t: tensor<8xf32>, %v: vector<4xf32>, %pad: f32) -> (vector<4xf32>, vector<4xf32>) {
  %c4 = arith.constant 4 : index
  %any = memref.cast %m : memref<8xf32> to memref<?xf32>
  %inside = vector.transfer_read %any[%c4], %pad : memref<?xf32>, vector<4xf32>
  %written = vector.transfer_write %v, %t[%c4] : vector<4xf32>, tensor<8xf32>
  %back = vector.transfer_read %written[%c4], %pad : tensor<8xf32>, vector<4xf32>
  return %inside, %back : vector<4xf32>, vector<4xf32>
}

func.func @a_masked_reduction_stays(%v: vector<1xf32>, %mask: vector<1xi1>, %acc: f32) -> (f32, f32) {
  %plain = vector.reduction <add>, %v, %acc : vector<1xf32> into f32
  %masked = vector.mask %mask { vector.reduction <add>, %v, %acc : vector<1xf32> into f32 } : vector<1xi1> -> f32
  return %plain, %masked : f32, f32
}
