// RUN: ! run --O0
// RUN: ! run
// The second loop runs on threads with its check, and still reports the earliest fault.
func.func private @faulty(%size: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  %places = memref.alloc(%size) : memref<?xindex>
  %table = memref.alloc() : memref<150xindex>
  scf.for %i = %c0 to %size step %c1 {
    %place = arith.divui %i, %c1000 : index
    memref.store %place, %places[%i] : memref<?xindex>
  }
  scf.for %i = %c0 to %size step %c1 {
    %place = memref.load %places[%i] : memref<?xindex>
    %entry = memref.load %table[%place] : memref<150xindex>
    memref.store %entry, %places[%i] : memref<?xindex>
  }
  return
}

func.func @main() {
  %size = arith.constant 400000 : index
  call @faulty(%size) : (index) -> ()
  return
}
