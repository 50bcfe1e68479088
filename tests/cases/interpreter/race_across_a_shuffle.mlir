// RUN: ! run --device interpreter
// Both threads read, and the first then writes. A shuffle is no barrier.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %cell = memref.alloc() : memref<i32>
  memref.store %one, %cell[] : memref<i32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %other, %is_valid = gpu.shuffle xor %one, %one, %two : i32
    %value = memref.load %cell[] : memref<i32>
    %again, %is_valid_too = gpu.shuffle xor %other, %one, %two : i32
    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      memref.store %again, %cell[] : memref<i32>
    }
    gpu.terminator
  }
  return
}
