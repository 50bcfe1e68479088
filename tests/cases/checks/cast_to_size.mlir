// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%size: index) attributes {no_inline} {
  %m = memref.alloc(%size) : memref<?xf32>
  %c = memref.cast %m : memref<?xf32> to memref<4xf32>
  return
}

func.func @main() {
  %size = arith.constant 3 : index
  call @faulty(%size) : (index) -> ()
  return
}
