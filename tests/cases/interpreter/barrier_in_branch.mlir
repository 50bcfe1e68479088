// RUN: ! run --device interpreter
// Only some threads reach the barrier.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 1 : index
  %threads = arith.constant 4 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      gpu.barrier
    }
    gpu.terminator
  }
  return
}
