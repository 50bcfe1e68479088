// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Integer reductions are split over threads and lanes; a float sum keeps its order, and so its bits.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c300001 = arith.constant 300001 : index
  %seven = arith.constant 7 : i32
  %odd = arith.constant 40503 : i32
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %sum, %largest = scf.parallel (%i) = (%c1) to (%c300001) step (%c3) init (%seven, %seven) -> (i32, i32) {
    %own = arith.index_cast %i : index to i32
    %mixed = arith.muli %own, %odd : i32
    scf.reduce(%mixed, %mixed : i32, i32) {
    ^bb0(%left: i32, %right: i32):
      %both = arith.addi %left, %right : i32
      scf.reduce.return %both : i32
    }, {
    ^bb0(%left: i32, %right: i32):
      %larger = arith.maxsi %left, %right : i32
      scf.reduce.return %larger : i32
    }
  }
  vector.print %sum : i32
  vector.print %largest : i32
  %harmonic = scf.parallel (%i) = (%c1) to (%c300001) step (%c1) init (%zero) -> f32 {
    %own = arith.index_cast %i : index to i32
    %real = arith.sitofp %own : i32 to f32
    %term = arith.divf %one, %real : f32
    scf.reduce(%term : f32) {
    ^bb0(%left: f32, %right: f32):
      %both = arith.addf %left, %right : f32
      scf.reduce.return %both : f32
    }
  }
  %bits = arith.bitcast %harmonic : f32 to i32
  vector.print %bits : i32
  return
}
