// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%shift: index) attributes {no_inline} {
  %m = memref.alloc() : memref<8xi8>
  %v = memref.view %m[%shift][] : memref<8xi8> to memref<i32>
  return
}

func.func @main() {
  %shift = arith.constant 6 : index
  call @faulty(%shift) : (index) -> ()
  return
}
