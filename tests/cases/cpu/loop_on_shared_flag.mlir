// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// The trips of a loop with barriers depend on what one thread wrote to workgroup memory.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c15 = arith.constant 15 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %c0_i32 = arith.constant 0 : i32
  %c2_i32 = arith.constant 2 : i32
  %c100_i32 = arith.constant 100 : i32
  %out = memref.alloc() : memref<32xi32>
  scf.for %i = %c0 to %c32 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<32xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c16, %sy = %c1, %sz = %c1)
             workgroup(%shared: memref<32xi32, #gpu.address_space<workgroup>>) {
    %id = gpu.global_id x
    %own = arith.index_cast %id : index to i32
    %is_last = arith.cmpi eq, %tx, %c15 : index
    %final = scf.while (%value = %own) : (i32) -> i32 {
      scf.if %is_last {
        memref.store %value, %shared[%c0] : memref<32xi32, #gpu.address_space<workgroup>>
      }
      gpu.barrier
      %largest = memref.load %shared[%c0] : memref<32xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %goes_on = arith.cmpi slt, %largest, %c100_i32 : i32
      scf.condition(%goes_on) %value : i32
    } do {
    ^bb0(%value: i32):
      %doubled = arith.muli %value, %c2_i32 : i32
      scf.yield %doubled : i32
    }
    memref.store %final, %out[%id] : memref<32xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<32xi32>, vector<32xi32>
  vector.print %all : vector<32xi32>
  return
}
