// RUN: ! run
func.func @main() {
  %c0 = arith.constant 0 : index
  %m = rt.from_address %c0 : memref<?xindex>
  memref.store %c0, %m[%c0] : memref<?xindex>
  return
}
