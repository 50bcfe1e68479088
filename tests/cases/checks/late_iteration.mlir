// RUN: ! run --O0
// RUN: ! run
// The test ahead of the loop fails, so the checked copy runs up to its last iteration.
func.func private @faulty(%size: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.alloc(%size) : memref<?xindex>
  scf.for %i = %c0 to %size step %c1 {
    %next = arith.addi %i, %c1 : index
    memref.store %i, %m[%next] : memref<?xindex>
  }
  return
}

func.func @main() {
  %size = arith.constant 100000 : index
  call @faulty(%size) : (index) -> ()
  return
}
