// RUN: opt --cpu-spread-over-threads --canonicalize --cse
// Three rows cannot keep a pool busy, so both loops share one range of units.
func.func @fill(%data: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %row = %c0 to %c3 step %c1 {
    %start = arith.muli %row, %n : index
    scf.for %column = %c0 to %n step %c1 {
      %at = arith.addi %start, %column : index
      memref.store %x, %data[%at] : memref<?xf32>
    } {rt.parallel = {lanes, threads}}
  } {rt.parallel = {lanes, threads}}
  return
}
