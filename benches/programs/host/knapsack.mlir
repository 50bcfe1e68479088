// 0/1 knapsack by dynamic programming over two alternating rows (i32).

func.func private @knapsack(%weights: memref<?xi32>, %values: memref<?xi32>, %best: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %items = memref.dim %weights, %c0 : memref<?xi32>
  %capacity = memref.dim %best, %c1 : memref<?x?xi32>
  scf.for %item = %c0 to %items step %c1 {
    %old = arith.remui %item, %c2 : index
    %new = arith.subi %c1, %old : index
    %listed = memref.load %weights[%item] : memref<?xi32>
    %weight = arith.index_cast %listed : i32 to index
    %value = memref.load %values[%item] : memref<?xi32>
    scf.for %room = %c0 to %capacity step %c1 {
      %without = memref.load %best[%old, %room] : memref<?x?xi32>
      %fits = arith.cmpi sge, %room, %weight : index
      %choice = scf.if %fits -> (i32) {
        %left = arith.subi %room, %weight : index
        %rest = memref.load %best[%old, %left] : memref<?x?xi32>
        %with = arith.addi %rest, %value : i32
        %better = arith.maxsi %with, %without : i32
        scf.yield %better : i32
      } else {
        scf.yield %without : i32
      }
      memref.store %choice, %best[%new, %room] : memref<?x?xi32>
    }
  }
  return
}

func.func private @fill(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 23 : i32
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

func.func private @fill_rows(%m: memref<?x?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  %cols = memref.dim %m, %c1 : memref<?x?xi32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %seed) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%state = %before) -> (i32) {
      %scaled = arith.muli %state, %multiplier : i32
      %next = arith.addi %scaled, %increment : i32
      %high = arith.shrui %next, %shift : i32
      memref.store %high, %m[%i, %j] : memref<?x?xi32>
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  %cols = memref.dim %m, %c1 : memref<?x?xi32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %zero) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%hash = %before) -> (i32) {
      %value = memref.load %m[%i, %j] : memref<?x?xi32>
      %mixed = arith.muli %hash, %prime : i32
      %next = arith.addi %mixed, %value : i32
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %first = arith.constant 17 : i32
  %second = arith.constant 29 : i32
  %c2 = arith.constant 2 : index
  %items = arith.constant 6000 : index
  %capacity = arith.constant 50000 : index
  %weights = memref.alloc(%items) : memref<?xi32>
  %values = memref.alloc(%items) : memref<?xi32>
  %best = memref.alloc(%c2, %capacity) : memref<?x?xi32>
  call @fill(%weights, %first) : (memref<?xi32>, i32) -> ()
  call @fill(%values, %second) : (memref<?xi32>, i32) -> ()
  call @fill_rows(%best, %first) : (memref<?x?xi32>, i32) -> ()
  call @knapsack(%weights, %values, %best) : (memref<?xi32>, memref<?xi32>, memref<?x?xi32>) -> ()
  call @print_checksum(%best) : (memref<?x?xi32>) -> ()
  return
}
