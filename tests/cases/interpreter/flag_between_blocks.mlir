// RUN: run --device interpreter
// RUN: run
// The block that counts itself last may read what all have written.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %parts = memref.alloc() : memref<2xindex>
  %count = memref.alloc() : memref<i32>
  %total = memref.alloc() : memref<index>
  memref.store %zero, %count[] : memref<i32>
  gpu.launch blocks(%block, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %part = arith.addi %block, %c2 : index
    memref.store %part, %parts[%block] : memref<2xindex>
    %earlier = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
    %is_last = arith.cmpi eq, %earlier, %one : i32
    scf.if %is_last {
      %first = memref.load %parts[%c0] : memref<2xindex>
      %second = memref.load %parts[%c1] : memref<2xindex>
      %sum = arith.addi %first, %second : index
      memref.store %sum, %total[] : memref<index>
    }
    gpu.terminator
  }
  %sum = memref.load %total[] : memref<index>
  vector.print %sum : index
  return
}
