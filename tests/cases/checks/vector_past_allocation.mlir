// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%row: index, %col: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<2x4xi32>
  %across_rows = vector.load %m[%c0, %col] : memref<2x4xi32>, vector<4xi32>
  vector.print %across_rows : vector<4xi32>
  %beyond = vector.load %m[%row, %col] : memref<2x4xi32>, vector<4xi32>
  vector.print %beyond : vector<4xi32>
  return
}

func.func @main() {
  %row = arith.constant 1 : index
  %col = arith.constant 2 : index
  call @faulty(%row, %col) : (index, index) -> ()
  return
}
