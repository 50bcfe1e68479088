// Each thread reads what another one wrote, but the barrier between the two is missing.
func.func @main() {
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %data = memref.alloc() : memref<4xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%thread, %ty, %tz) in (%sx = %four, %sy = %one, %sz = %one) {
    memref.store %thread, %data[%thread] : memref<4xindex>
    %other = arith.shrui %thread, %one : index
    %value = memref.load %data[%other] : memref<4xindex>
    gpu.terminator
  }
  return
}
