// RUN: run --device interpreter
// Iterations share only what they read or update atomically, and one loop is ordered after another.

memref.global "private" constant @weights : memref<2xi32> = dense<[3, 5]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %data = memref.alloc() : memref<4xi32>
  %total = memref.alloca() : memref<i32>
  memref.store %zero, %total[] : memref<i32>
  scf.forall (%at) in (4) {
    %weights = memref.get_global @weights : memref<2xi32>
    %scratch = memref.alloca() : memref<2xi32>
    memref.copy %weights, %scratch : memref<2xi32> to memref<2xi32>
    %weight = memref.load %scratch[%c0] : memref<2xi32>
    memref.store %weight, %data[%at] : memref<4xi32>
  }
  scf.forall (%at) in (4) {
    %mirrored = arith.subi %c3, %at : index
    %value = memref.load %data[%mirrored] : memref<4xi32>
    %old = memref.atomic_rmw addi %value, %total[] : (i32, memref<i32>) -> i32
  }
  %sum = memref.load %total[] : memref<i32>
  vector.print %sum : i32
  return
}
