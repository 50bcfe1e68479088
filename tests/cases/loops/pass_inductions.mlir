// RUN: opt --replace-inductions --isolate-reductions --simplify
// The position follows from the counter, and each iteration adds one term to the count.
func.func @count(%a: memref<?xi32>, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %end, %total = scf.for %i = %c0 to %n step %c1 iter_args(%position = %c1, %sum = %zero) -> (index, i32) {
    %x = memref.load %a[%position] : memref<?xi32>
    %is_positive = arith.cmpi sgt, %x, %zero : i32
    %next_sum = scf.if %is_positive -> i32 {
      %more = arith.addi %sum, %x : i32
      scf.yield %more : i32
    } else {
      scf.yield %sum : i32
    }
    %next_position = arith.addi %position, %c3 : index
    scf.yield %next_position, %next_sum : index, i32
  }
  return %total : i32
}

// A position that runs on through a nest follows from all of its counters.
func.func @flatten(%a: memref<4x5x6xf32>, %b: memref<120xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %end = scf.for %i = %c0 to %c4 step %c1 iter_args(%plane = %c0) -> index {
    %next_plane = scf.for %j = %c0 to %c5 step %c1 iter_args(%row = %plane) -> index {
      %next_row = scf.for %k = %c0 to %c6 step %c1 iter_args(%position = %row) -> index {
        %x = memref.load %a[%i, %j, %k] : memref<4x5x6xf32>
        memref.store %x, %b[%position] : memref<120xf32>
        %next = arith.addi %position, %c1 : index
        scf.yield %next : index
      }
      scf.yield %next_row : index
    }
    scf.yield %next_plane : index
  }
  return
}
