// RUN: ! run --device interpreter
// Every thread reaches the barrier once, but not in the same iteration.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 1 : index
  %threads = arith.constant 4 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    scf.for %turn = %c0 to %threads step %c1 {
      %is_mine = arith.cmpi eq, %turn, %thread : index
      scf.if %is_mine {
        gpu.barrier
      }
    }
    gpu.terminator
  }
  return
}
