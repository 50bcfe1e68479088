// RUN: opt --cpu-unroll-tight-loops --simplify
// Counting and jumping would be much of the time of this loop, which cannot have lanes.
func.func @mark(%places: memref<2000000xindex>, %marks: memref<?xi8>, %mark: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = arith.constant 2000000 : index
  scf.for %i = %c0 to %size step %c1 {
    %place = memref.load %places[%i] : memref<2000000xindex>
    memref.store %mark, %marks[%place] : memref<?xi8>
  }
  return
}
