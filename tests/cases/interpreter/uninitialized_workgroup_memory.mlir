// RUN: ! run --device interpreter
// Each block gets fresh workgroup memory.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 2 : index
  %threads = arith.constant 4 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1)
             workgroup(%shared : memref<4xindex, #gpu.address_space<workgroup>>) {
    %is_first = arith.cmpi eq, %block, %c0 : index
    scf.if %is_first {
      memref.store %c1, %shared[%thread] : memref<4xindex, #gpu.address_space<workgroup>>
    }
    %value = memref.load %shared[%thread] : memref<4xindex, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}
