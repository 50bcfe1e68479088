// RUN: opt --add-checks --simplify --remove-proven-checks --simplify
// Only the last access of each function keeps a check.
func.func @counters(%m: memref<?xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c1 to %size step %c1 {
    %before = arith.subi %i, %c1 : index
    memref.store %x, %m[%before] : memref<?xf32>
    scf.for %j = %i to %size step %c1 {
      %gap = arith.subi %j, %i : index
      memref.store %x, %m[%gap] : memref<?xf32>
    }
    %after = arith.addi %i, %c1 : index
    memref.store %x, %m[%after] : memref<?xf32>
  }
  return
}

func.func @guards(%m: memref<?xf32>, %i: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %size = memref.dim %m, %c0 : memref<?xf32>
  %is_inside = arith.cmpi ugt, %size, %i : index
  scf.if %is_inside {
    memref.store %x, %m[%i] : memref<?xf32>
  }
  // The index may be negative.
  %is_below = arith.cmpi slt, %i, %size : index
  scf.if %is_below {
    memref.store %x, %m[%i] : memref<?xf32>
  }
  return
}

func.func @bits(%m: memref<256xi32>, %word: i32, %byte: i8) -> i32 {
  %c255 = arith.constant 255 : i32
  %c1 = arith.constant 1 : i32
  %low = arith.andi %word, %c255 : i32
  %i = arith.index_cast %low : i32 to index
  %x = memref.load %m[%i] : memref<256xi32>
  %odd = arith.ori %low, %c1 : i32
  %q = arith.divsi %x, %odd : i32
  %unsigned = arith.index_castui %byte : i8 to index
  memref.store %q, %m[%unsigned] : memref<256xi32>
  %signed = arith.index_cast %byte : i8 to index
  %y = memref.load %m[%signed] : memref<256xi32>
  return %y : i32
}

// The counter of a while loop never turns back, and the body knows both halves of a short-circuit condition.
func.func @walk(%m: memref<?xi32>, %key: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %false = arith.constant false
  %size = memref.dim %m, %c0 : memref<?xi32>
  %last = arith.subi %size, %c1 : index
  %end = scf.while (%j = %last) : (index) -> index {
    %is_inside = arith.cmpi sgt, %j, %c0 : index
    %goes_on = scf.if %is_inside -> i1 {
      %x = memref.load %m[%j] : memref<?xi32>
      %is_above = arith.cmpi sgt, %x, %key : i32
      scf.yield %is_above : i1
    } else {
      scf.yield %false : i1
    }
    scf.condition(%goes_on) %j : index
  } do {
  ^bb0(%j: index):
    %before = arith.subi %j, %c1 : index
    memref.store %key, %m[%before] : memref<?xi32>
    %after = arith.addi %j, %c1 : index
    memref.store %key, %m[%after] : memref<?xi32>
    scf.yield %before : index
  }
  return
}
