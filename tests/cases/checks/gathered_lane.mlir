// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%start: index) attributes {no_inline} {
  %m = memref.alloc() : memref<4xi32>
  %distances = arith.constant dense<[0, 99, -2, 2]> : vector<4xi32>
  %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %x = vector.gather %m[%start] [%distances], %mask, %distances : memref<4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %x : vector<4xi32>
  return
}

func.func @main() {
  %start = arith.constant 1 : index
  call @faulty(%start) : (index) -> ()
  return
}
