// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Counts with atomics in workgroup memory whose size the launch gives.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %c37 = arith.constant 37 : index
  %c0_i32 = arith.constant 0 : i32
  %c32_i32 = arith.constant 32 : i32
  %out = memref.alloc() : memref<8xi32>
  scf.for %i = %c0 to %c8 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<8xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c37, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %c32_i32 {
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %bins = memref.view %bytes[%c16][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<4xi32, #gpu.address_space<workgroup>>
    %has_bin = arith.cmpi ult, %tx, %c4 : index
    scf.if %has_bin {
      memref.store %c0_i32, %bins[%tx] : memref<4xi32, #gpu.address_space<workgroup>>
    }
    gpu.barrier
    %id = gpu.global_id x
    %bin = arith.remui %id, %c3 : index
    %own = arith.index_cast %id : index to i32
    %before = memref.atomic_rmw addi %own, %bins[%bin] : (i32, memref<4xi32, #gpu.address_space<workgroup>>) -> i32
    %largest = memref.atomic_rmw maxs %own, %bins[%c3] : (i32, memref<4xi32, #gpu.address_space<workgroup>>) -> i32
    gpu.barrier
    scf.if %has_bin {
      %count = memref.load %bins[%tx] : memref<4xi32, #gpu.address_space<workgroup>>
      %first = arith.muli %bx, %c4 : index
      %at = arith.addi %first, %tx : index
      memref.store %count, %out[%at] : memref<8xi32>
    }
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<8xi32>, vector<8xi32>
  vector.print %all : vector<8xi32>
  return
}
