// RUN: ! run
// A transfer that wrongly claims to stay in bounds is still checked against the allocation.
func.func @main() {
  %c6 = arith.constant 6 : index
  %v = arith.constant dense<1> : vector<4xi32>
  %m = memref.alloc() : memref<8xi32>
  vector.transfer_write %v, %m[%c6] : vector<4xi32>, memref<8xi32>
  vector.print str "the cut write is fine\n"
  vector.transfer_write %v, %m[%c6] {in_bounds = [true]} : vector<4xi32>, memref<8xi32>
  return
}
