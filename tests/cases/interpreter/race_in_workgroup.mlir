// RUN: ! run --device interpreter
// A barrier is missing between a write and a neighbour's read.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 1 : index
  %threads = arith.constant 4 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1)
             workgroup(%shared : memref<4xindex, #gpu.address_space<workgroup>>) {
    memref.store %c0, %shared[%thread] : memref<4xindex, #gpu.address_space<workgroup>>
    gpu.barrier
    %neighbour = arith.xori %thread, %c1 : index
    %value = memref.load %shared[%neighbour] : memref<4xindex, #gpu.address_space<workgroup>>
    memref.store %value, %shared[%thread] : memref<4xindex, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}
