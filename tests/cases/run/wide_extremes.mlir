// RUN: run
// RUN: run --O0
// Minima and maxima of 128 bits, in a loop that Cranelift optimizes.

memref.global @trips : memref<index> = dense<3>

func.func @main() -> (i128, i128) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = arith.constant 18446744073709551616 : i128
  %factor = arith.constant -3 : i128
  %cell = memref.get_global @trips : memref<index>
  %trips = memref.load %cell[] : memref<index>
  %r:3 = scf.for %i = %c0 to %trips step %c1 iter_args(%x = %start, %most = %start, %least = %start) -> (i128, i128, i128) {
    %next = arith.muli %x, %factor : i128
    %greater = arith.maxsi %most, %next : i128
    %is_less = arith.cmpi slt, %next, %least : i128
    %lesser = arith.select %is_less, %next, %least : i128
    scf.yield %next, %greater, %lesser : i128, i128, i128
  }
  return %r#1, %r#2 : i128, i128
}
