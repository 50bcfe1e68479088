// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// The last step of this loop passes the largest i32, and must end it all the same.
memref.global "private" @cells : memref<2xi32> = dense<[2147483647, 0]>

func.func @main() {
  %cells = memref.get_global @cells : memref<2xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %step = arith.constant 1000000000 : i32
    %end = memref.load %cells[%c0] : memref<2xi32>
    %trips = scf.for %i = %zero to %end step %step iter_args(%count = %zero) -> i32 : i32 {
      %next = arith.addi %count, %one : i32
      scf.yield %next : i32
    }
    memref.store %trips, %cells[%c1] : memref<2xi32>
    gpu.terminator
  }
  %trips = memref.load %cells[%c1] : memref<2xi32>
  vector.print %trips : i32
  return
}
