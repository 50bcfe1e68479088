// RUN: opt --cpu-choose-lanes --cpu-widen-loops --canonicalize --cse
// The lanes go to the loop along rows, though it is not the innermost. The left factor stays a
// scalar, the right one is loaded whole, and 20 columns are a strip of 16 and one of 4.
func.func @multiply(%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %zero = arith.constant 0.0 : f32
  scf.for %row = %c0 to %n step %c1 {
    %a_row = arith.muli %row, %n : index
    %c_row = arith.muli %row, %c20 : index
    scf.for %column = %c0 to %c20 step %c1 {
      %dot = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (f32) {
        %a_at = arith.addi %a_row, %k : index
        %b_row = arith.muli %k, %c20 : index
        %b_at = arith.addi %b_row, %column : index
        %left = memref.load %a[%a_at] : memref<?xf32>
        %right = memref.load %b[%b_at] : memref<?xf32>
        %product = arith.mulf %left, %right : f32
        %next = arith.addf %sum, %product : f32
        scf.yield %next : f32
      }
      %c_at = arith.addi %c_row, %column : index
      memref.store %dot, %c[%c_at] : memref<?xf32>
    } {rt.parallel = {lanes, threads}}
  } {rt.parallel = {lanes, threads}}
  return
}
