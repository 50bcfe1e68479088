// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%row: index, %col: index) attributes {no_inline} {
  %m = memref.alloc() : memref<4x4xindex>
  %x = memref.load %m[%row, %col] : memref<4x4xindex>
  vector.print %x : index
  return
}

func.func @main() {
  %row = arith.constant 0 : index
  %col = arith.constant 4 : index
  call @faulty(%row, %col) : (index, index) -> ()
  return
}
