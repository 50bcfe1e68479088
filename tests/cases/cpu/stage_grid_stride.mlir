// RUN: opt --cpu-choose-lanes
// Lanes save no arithmetic here, but they share the cache line that each long step fetches.
func.func @count(%values: memref<?xi32>, %counts: memref<?xi32>, %first: index, %n: index, %threads: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %one = arith.constant 1 : i32
  scf.for %thread = %c0 to %c256 step %c1 {
    %start = arith.addi %first, %thread : index
    scf.for %i = %start to %n step %threads {
      %value = memref.load %values[%i] : memref<?xi32>
      %bin = arith.index_cast %value : i32 to index
      %before = memref.atomic_rmw addi %one, %counts[%bin] : (i32, memref<?xi32>) -> i32
    }
  } {rt.parallel = {lanes}}
  return
}
