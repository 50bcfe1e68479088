// RUN: opt --replace-inductions --isolate-reductions --simplify
func.func @position(%m: memref<?xindex>, %n: index, %start: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %start) -> index {
    memref.store %i, %m[%at] : memref<?xindex>
    %next = arith.addi %at, %c3 : index
    scf.yield %next : index
  }
  return %end : index
}

// The second value stays as it is, because the branch depends on it.
func.func @guarded_sums(%m: memref<?xi32>, %n: index, %limit: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sums:2 = scf.for %i = %c0 to %n step %c1 iter_args(%small = %limit, %capped = %limit) -> (i32, i32) {
    %x = memref.load %m[%i] : memref<?xi32>
    %is_small = arith.cmpi slt, %x, %limit : i32
    %next_small = scf.if %is_small -> i32 {
      %less = arith.subi %small, %x : i32
      scf.yield %less : i32
    } else {
      scf.yield %small : i32
    }
    %has_room = arith.cmpi slt, %capped, %limit : i32
    %more = arith.addi %capped, %x : i32
    %next_capped = arith.select %has_room, %more, %capped : i32
    scf.yield %next_small, %next_capped : i32, i32
  }
  return %sums#0, %sums#1 : i32, i32
}
