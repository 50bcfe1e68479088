// RUN: opt --unroll-short-loops --simplify --mem2reg=max-elements=16 --simplify
// The loops over the window are unrolled although they are not short, so that it can live in registers.
func.func @erode(%a: memref<?xi8>, %b: memref<?xi8>, %n: index, %start: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c1 {
    %window = memref.alloca() : memref<8xi8>
    scf.for %k = %c0 to %c8 step %c1 {
      %place = arith.addi %i, %k : index
      %x = memref.load %a[%place] : memref<?xi8>
      memref.store %x, %window[%k] : memref<8xi8>
    }
    %least = scf.for %k = %c0 to %c8 step %c1 iter_args(%so_far = %start) -> i8 {
      %x = memref.load %window[%k] : memref<8xi8>
      %lower = arith.minui %so_far, %x : i8
      scf.yield %lower : i8
    }
    memref.store %least, %b[%i] : memref<?xi8>
  } {rt.parallel = {lanes, threads}}
  return
}
