// RUN: ! opt --expand-to-core
func.func @main(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n)
             workgroup(%tile : memref<4x4xf32, #gpu.address_space<workgroup>>) {
    gpu.terminator
  }
  return
}
