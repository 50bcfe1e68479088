// RUN: run --memory-limit 64K
// RUN: run --memory-limit 64K --O0
// A buffer of dynamic size ends with its trip, but one that a `while` loop carries on lasts.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c100 = arith.constant 100 : index
  %trips = arith.constant 10000 : index
  %sum = scf.for %i = %c0 to %trips step %c1 iter_args(%so_far = %c0) -> index {
    %last = arith.remui %i, %c100 : index
    %size = arith.addi %last, %c1 : index
    %buffer = memref.alloca(%size) : memref<?xindex>
    memref.store %i, %buffer[%last] : memref<?xindex>
    %value = memref.load %buffer[%last] : memref<?xindex>
    %next = arith.addi %so_far, %value : index
    scf.yield %next : index
  }
  vector.print %sum : index

  %first = memref.alloca() : memref<index>
  memref.store %c100, %first[] : memref<index>
  %end:2 = scf.while (%i = %c0, %before = %first) : (index, memref<index>) -> (index, memref<index>) {
    %goes_on = arith.cmpi ult, %i, %c3 : index
    scf.condition(%goes_on) %i, %before : index, memref<index>
  } do {
  ^trip(%i: index, %before: memref<index>):
    %own = memref.alloca() : memref<index>
    memref.store %i, %own[] : memref<index>
    %earlier = memref.load %before[] : memref<index>
    vector.print %earlier : index
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %own : index, memref<index>
  }
  return
}
