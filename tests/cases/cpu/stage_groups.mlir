// RUN: opt --cpu-prepare-lanes=cpu=avx2 --cpu-widen-loops=cpu=avx2 --canonicalize --cse
// The two parts of each pair come from one load, and the sum of two bytes needs only 16 bits.
func.func @average_pairs(%pairs: memref<?xi8>, %means: memref<?xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  scf.for %i = %c0 to %c64 step %c1 {
    %even = arith.muli %i, %c2 : index
    %left = memref.load %pairs[%even] : memref<?xi8>
    %wide_left = arith.extui %left : i8 to i32
    %odd = arith.addi %even, %c1 : index
    %right = memref.load %pairs[%odd] : memref<?xi8>
    %wide_right = arith.extui %right : i8 to i32
    %sum = arith.addi %wide_left, %wide_right : i32
    %mean = arith.shrui %sum, %one : i32
    %byte = arith.trunci %mean : i32 to i8
    memref.store %byte, %means[%i] : memref<?xi8>
  } {rt.parallel = {lanes}, rt.lanes = 8}
  return
}

// The running sum is used before its term is loaded. The last 4 iterations run under a mask.
func.func @offsets(%sizes: memref<?xi32>, %starts: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %zero = arith.constant 0 : i32
  %total = scf.for %i = %c0 to %c20 step %c1 iter_args(%so_far = %zero) -> i32 {
    %twice = arith.addi %so_far, %so_far : i32
    %size = memref.load %sizes[%i] : memref<?xi32>
    memref.store %twice, %starts[%i] : memref<?xi32>
    %next = arith.addi %so_far, %size : i32
    scf.yield %next : i32
  } {rt.parallel = {lanes}, rt.lanes = 8}
  return %total : i32
}
