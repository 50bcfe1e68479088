// RUN: opt --cpu-kernels-to-functions --canonicalize --cse
// The loop with barriers stays outside the loops over threads. The sum lives in an array, and the
// index is computed again.
gpu.module @kernels {
  gpu.func @scan(%data: memref<?xf32>) workgroup(%tile: memref<64xf32, #gpu.address_space<workgroup>>)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, known_grid_size = array<i32: 100, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    %thread = gpu.thread_id x
    %id = gpu.global_id x
    %start = memref.load %data[%id] : memref<?xf32>
    %total = scf.for %level = %c0 to %c5 step %c1 iter_args(%sum = %start) -> (f32) {
      memref.store %sum, %tile[%thread] : memref<64xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      %distance = arith.shli %c1, %level : index
      %partner = arith.addi %thread, %distance : index
      %theirs = memref.load %tile[%partner] : memref<64xf32, #gpu.address_space<workgroup>>
      %next = arith.addf %sum, %theirs : f32
      gpu.barrier
      scf.yield %next : f32
    }
    memref.store %total, %data[%id] : memref<?xf32>
    gpu.return
  }
}
