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
