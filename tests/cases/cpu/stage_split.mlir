// RUN: opt --cpu-split-functions=max-weight=32
// The loop stays whole. Pieces copy the constants, the buffer of fixed size moves to the start, and
// the one of dynamic size stays between the calls.
func.func @long(%x: i32, %c: i1, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.assert %c, "first"
  %fixed = memref.alloca() : memref<4xi32>
  memref.store %x, %fixed[%n] : memref<4xi32>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %x) -> i32 {
    %element = memref.load %fixed[%i] : memref<4xi32>
    %next = arith.addi %so_far, %element : i32
    scf.yield %next : i32
  }
  %dynamic = memref.alloca(%n) : memref<?xi32>
  memref.store %sum, %dynamic[%c0] : memref<?xi32>
  cf.assert %c, "second"
  %kept = memref.load %dynamic[%c0] : memref<?xi32>
  %first = memref.load %fixed[%c0] : memref<4xi32>
  %result = arith.muli %kept, %first : i32
  return %result : i32
}
