// Bottom-up merge sort between two buffers (i32, scf.while and branches on data).

func.func private @merge(%from: memref<?xi32>, %to: memref<?xi32>, %low: index, %middle: index, %high: index) {
  %c1 = arith.constant 1 : index
  %ends:2 = scf.for %at = %low to %high step %c1 iter_args(%left = %low, %right = %middle) -> (index, index) {
    %has_left = arith.cmpi slt, %left, %middle : index
    %has_right = arith.cmpi slt, %right, %high : index
    %has_both = arith.andi %has_left, %has_right : i1
    %takes_left = scf.if %has_both -> (i1) {
      %a = memref.load %from[%left] : memref<?xi32>
      %b = memref.load %from[%right] : memref<?xi32>
      %in_order = arith.cmpi sle, %a, %b : i32
      scf.yield %in_order : i1
    } else {
      scf.yield %has_left : i1
    }
    %taken, %next_left, %next_right = scf.if %takes_left -> (index, index, index) {
      %next = arith.addi %left, %c1 : index
      scf.yield %left, %next, %right : index, index, index
    } else {
      %next = arith.addi %right, %c1 : index
      scf.yield %right, %left, %next : index, index, index
    }
    %key = memref.load %from[%taken] : memref<?xi32>
    memref.store %key, %to[%at] : memref<?xi32>
    scf.yield %next_left, %next_right : index, index
  }
  return
}

func.func private @sort(%keys: memref<?xi32>, %scratch: memref<?xi32>) -> memref<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %keys, %c0 : memref<?xi32>
  %run, %sorted, %spare = scf.while (%run = %c1, %from = %keys, %to = %scratch) : (index, memref<?xi32>, memref<?xi32>) -> (index, memref<?xi32>, memref<?xi32>) {
    %is_partial = arith.cmpi slt, %run, %size : index
    scf.condition(%is_partial) %run, %from, %to : index, memref<?xi32>, memref<?xi32>
  } do {
  ^bb0(%run: index, %from: memref<?xi32>, %to: memref<?xi32>):
    %pair = arith.addi %run, %run : index
    scf.for %low = %c0 to %size step %pair {
      %full_middle = arith.addi %low, %run : index
      %full_high = arith.addi %low, %pair : index
      %middle = arith.minsi %full_middle, %size : index
      %high = arith.minsi %full_high, %size : index
      func.call @merge(%from, %to, %low, %middle, %high) : (memref<?xi32>, memref<?xi32>, index, index, index) -> ()
    }
    scf.yield %pair, %to, %from : index, memref<?xi32>, memref<?xi32>
  }
  return %sorted : memref<?xi32>
}

func.func private @fill(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 4 : i32
  %rows = memref.dim %m, %c0 : memref<?xi32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%state = %seed) -> (i32) {
    %scaled = arith.muli %state, %multiplier : i32
    %next = arith.addi %scaled, %increment : i32
    %high = arith.shrui %next, %shift : i32
    memref.store %high, %m[%i] : memref<?xi32>
    scf.yield %next : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?xi32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%hash = %zero) -> (i32) {
    %value = memref.load %m[%i] : memref<?xi32>
    %mixed = arith.muli %hash, %prime : i32
    %next = arith.addi %mixed, %value : i32
    scf.yield %next : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %first = arith.constant 17 : i32
  %size = arith.constant 3000000 : index
  %keys = memref.alloc(%size) : memref<?xi32>
  %scratch = memref.alloc(%size) : memref<?xi32>
  call @fill(%keys, %first) : (memref<?xi32>, i32) -> ()
  %sorted = call @sort(%keys, %scratch) : (memref<?xi32>, memref<?xi32>) -> memref<?xi32>
  call @print_checksum(%sorted) : (memref<?xi32>) -> ()
  return
}
