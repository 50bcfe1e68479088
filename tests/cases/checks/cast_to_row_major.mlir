// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%size: index, %stride: index) attributes {no_inline} {
  %m = memref.alloc() : memref<4xf32>
  %v = memref.reinterpret_cast %m to offset: [0], sizes: [%size, %size], strides: [%stride, 1] : memref<4xf32> to memref<?x?xf32, strided<[?, 1]>>
  %c = memref.cast %v : memref<?x?xf32, strided<[?, 1]>> to memref<?x?xf32>
  return
}

func.func @main() {
  %size = arith.constant 4 : index
  %stride = arith.constant 0 : index
  call @faulty(%size, %stride) : (index, index) -> ()
  return
}
