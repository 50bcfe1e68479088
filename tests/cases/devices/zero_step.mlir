// RUN: ! run --device vulkan
// REQUIRES: vulkan

// A loop that would never end must not hang the device.
memref.global "private" @step : memref<i32> = dense<0>

func.func @main() {
  %cell = memref.get_global @step : memref<i32>
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0 : i32
    %four = arith.constant 4 : i32
    %step = memref.load %cell[] : memref<i32>
    scf.for %i = %zero to %four step %step : i32 {
      memref.store %i, %cell[] : memref<i32>
    }
    gpu.terminator
  }
  return
}
