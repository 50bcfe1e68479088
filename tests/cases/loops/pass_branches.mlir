// RUN: opt --add-checks --reuse-loads --remove-implied-checks --convert-cheap-branches --cpu-unconditional-stores --simplify
// One load is left, and no branch. The check passes where the store goes to a spare cell.
func.func @keep_negative(%a: memref<1000xi32>, %kept: memref<1000xi32>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%count = %c0) -> index {
    %x = memref.load %a[%i] : memref<1000xi32>
    %is_negative = arith.cmpi slt, %x, %zero : i32
    scf.if %is_negative {
      %again = memref.load %a[%i] : memref<1000xi32>
      memref.store %again, %kept[%count] : memref<1000xi32>
    }
    %is_below = arith.cmpi sle, %x, %zero : i32
    %next = scf.if %is_below -> index {
      %more = arith.addi %count, %c1 : index
      scf.yield %more : index
    } else {
      scf.yield %count : index
    }
    scf.yield %next : index
  }
  return %total : index
}

// An element that only gets better is soon left alone, so this branch stays, as a rare one.
func.func @relax(%to: memref<1000xindex>, %distances: memref<1000xi32>, %offer: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  scf.for %i = %c0 to %c1000 step %c1 {
    %node = memref.load %to[%i] : memref<1000xindex>
    %old = memref.load %distances[%node] : memref<1000xi32>
    %is_shorter = arith.cmpi slt, %offer, %old : i32
    scf.if %is_shorter {
      memref.store %offer, %distances[%node] : memref<1000xi32>
    }
  }
  return
}
