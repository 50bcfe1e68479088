// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%size: index) attributes {no_inline} {
  %m = memref.alloc(%size, %size) : memref<?x?xf32>
  return
}

func.func @main() {
  %size = arith.constant 4294967296 : index
  call @faulty(%size) : (index) -> ()
  return
}
