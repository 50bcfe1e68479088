// RUN: ! run --device interpreter
// A barrier does not order different blocks.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 2 : index
  %threads = arith.constant 4 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    gpu.barrier
    memref.store %block, %data[%thread] : memref<?xindex>
    gpu.barrier
    gpu.terminator
  }
  return
}
