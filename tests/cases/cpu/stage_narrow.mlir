// RUN: opt --cpu-narrow-loops --cpu-unconditional-stores --canonicalize --cse
// The test of the counter moves into the bounds, and the test of the data into the address.
func.func @raise(%data: memref<?xi32>, %origin: index, %n: index, %least: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  scf.for %thread = %c0 to %c64 step %c1 {
    %id = arith.addi %origin, %thread : index
    %is_inside = arith.cmpi ult, %id, %n : index
    scf.if %is_inside {
      %value = memref.load %data[%id] : memref<?xi32>
      %is_low = arith.cmpi slt, %value, %least : i32
      scf.if %is_low {
        memref.store %least, %data[%id] : memref<?xi32>
      }
    }
  } {rt.parallel = {lanes}}
  return
}
