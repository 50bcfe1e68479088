// RUN: run --device vulkan
// RUN: run --device vulkan --unchecked
// RUN: run --device spirv-cpu
// REQUIRES: vulkan

// Each launch fills its workgroup memory, and the next one reads half of it unwritten.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %seen = memref.alloc() : memref<i32>
  memref.store %zero, %seen[] : memref<i32>
  scf.for %launch = %c0 to %c32 step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c64, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
               workgroup(%shared : memref<64xi32, #gpu.address_space<workgroup>>) {
      %secret = arith.constant 424242 : i32
      memref.store %secret, %shared[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %upper = arith.addi %tx, %c32 : index
      %found = memref.load %shared[%upper] : memref<64xi32, #gpu.address_space<workgroup>>
      %old = memref.atomic_rmw ori %found, %seen[] : (i32, memref<i32>) -> i32
      memref.store %secret, %shared[%upper] : memref<64xi32, #gpu.address_space<workgroup>>
      gpu.terminator
    }
  }
  %result = memref.load %seen[] : memref<i32>
  vector.print %result : i32
  return
}
