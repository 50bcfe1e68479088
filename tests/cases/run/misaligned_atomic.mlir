// RUN: ! run

func.func @main() {
  %c0 = arith.constant 0 : index
  %c61 = arith.constant 61 : index
  %one = arith.constant 1 : i64
  %bytes = memref.alloc() : memref<128xi8>
  %words = memref.view %bytes[%c61][] : memref<128xi8> to memref<2xi64>
  %old = memref.atomic_rmw addi %one, %words[%c0] : (i64, memref<2xi64>) -> i64
  vector.print %old : i64
  return
}
