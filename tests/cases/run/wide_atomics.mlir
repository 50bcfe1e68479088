// RUN: run
// RUN: run --device interpreter
// Updates of 128 bits, from several threads, carry into the upper half.
func.func @main() {
  %cell = memref.alloc() : memref<i128>
  %zero = arith.constant 0 : i128
  %three = arith.constant 3 : i128
  %step = arith.constant 0xFFFFFFFFFFFFFFFF : i128
  memref.store %zero, %cell[] : memref<i128>
  scf.forall (%i) in (1000) {
    %old = memref.atomic_rmw addi %step, %cell[] : (i128, memref<i128>) -> i128
  }
  %sum = memref.atomic_rmw muli %three, %cell[] : (i128, memref<i128>) -> i128
  %product = memref.atomic_rmw minu %step, %cell[] : (i128, memref<i128>) -> i128
  %least = memref.atomic_rmw assign %zero, %cell[] : (i128, memref<i128>) -> i128
  vector.print %sum : i128
  vector.print %product : i128
  vector.print %least : i128
  return
}
