// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%size: index, %stride: index) attributes {no_inline} {
  %m = memref.alloc() : memref<8xi8>
  %v = memref.reinterpret_cast %m to offset: [0], sizes: [%size], strides: [%stride] : memref<8xi8> to memref<?xi8, strided<[?]>>
  return
}

func.func @main() {
  %size = arith.constant 5 : index
  %stride = arith.constant 4611686018427387904 : index
  call @faulty(%size, %stride) : (index, index) -> ()
  return
}
