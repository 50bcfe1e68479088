// RUN: ! run --O0
// RUN: ! run
func.func private @faulty(%start: index) attributes {no_inline} {
  %m = memref.alloc() : memref<4xi32>
  %ones = arith.constant dense<1> : vector<4xi32>
  %two = vector.constant_mask [2] : vector<4xi1>
  %three = vector.constant_mask [3] : vector<4xi1>
  vector.maskedstore %m[%start], %two, %ones : memref<4xi32>, vector<4xi1>, vector<4xi32>
  vector.print str "two lanes fit\n"
  vector.maskedstore %m[%start], %three, %ones : memref<4xi32>, vector<4xi1>, vector<4xi32>
  return
}

func.func @main() {
  %start = arith.constant 2 : index
  call @faulty(%start) : (index) -> ()
  return
}
