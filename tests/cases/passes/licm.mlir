// RUN: opt --loop-invariant-code-motion

// The division may be undefined and the load may see the store, so both stay.
func.func @f(%n: index, %x: i32, %out: memref<?xi32>) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    scf.for %j = %c1 to %n step %c1 {
      %square = arith.muli %x, %x : i32
      %row = arith.muli %i, %n : index
      %quotient = arith.divui %square, %x : i32
      %first = memref.load %out[%c1] : memref<?xi32>
      %sum = arith.addi %first, %quotient : i32
      %at = arith.addi %row, %j : index
      memref.store %sum, %out[%at] : memref<?xi32>
    }
  }
  return
}
