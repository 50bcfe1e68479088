// RUN: opt --convert-to-emitc | translate --mlir-to-cpp
// A static memref is an array, a dynamic one a pointer and its sizes, and `delete` is no name in C++.
memref.global "private" constant @steps : memref<2xi32> = dense<[3, 5]>

func.func private @delete(%x: i32, %by: i32) -> (i32, i32) {
  %sum = arith.addi %x, %by : i32
  %shifted = arith.shli %x, %by : i32
  return %sum, %shifted : i32, i32
}

func.func @update(%fixed: memref<2x2xi32>, %open: memref<?xi32>, %i: index) {
  %steps = memref.get_global @steps : memref<2xi32>
  %by = memref.load %steps[%i] : memref<2xi32>
  %x = memref.load %fixed[%i, %i] : memref<2x2xi32>
  %both:2 = call @delete(%x, %by) : (i32, i32) -> (i32, i32)
  memref.store %both#0, %fixed[%i, %i] : memref<2x2xi32>
  memref.store %both#1, %open[%i] : memref<?xi32>
  return
}
