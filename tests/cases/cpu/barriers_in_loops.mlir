// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Two values swap places in a loop with barriers, while a mask and a vector wait for the end.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c9 = arith.constant 9 : index
  %c20 = arith.constant 20 : index
  %c39 = arith.constant 39 : index
  %c40 = arith.constant 40 : index
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c7_i32 = arith.constant 7 : i32
  %c100_i32 = arith.constant 100 : i32
  %out = memref.alloc() : memref<40xi32>
  scf.for %i = %c0 to %c40 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<40xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c20, %sy = %c2, %sz = %c1)
             workgroup(%shared: memref<40xi32, #gpu.address_space<workgroup>>) {
    %row = arith.muli %ty, %c20 : index
    %thread = arith.addi %row, %tx : index
    %own = arith.index_cast %thread : index to i32
    %loaded = memref.load %out[%thread] : memref<40xi32>
    %start = arith.addi %own, %loaded : i32
    %is_low = arith.cmpi slt, %start, %c7_i32 : i32
    %pair = vector.from_elements %start, %c100_i32 : vector<2xi32>
    %left, %right = scf.for %round = %c0 to %c9 step %c3 iter_args(%a = %start, %b = %c1_i32) -> (i32, i32) {
      memref.store %a, %shared[%thread] : memref<40xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %mirror = arith.subi %c39, %thread : index
      %theirs = memref.load %shared[%mirror] : memref<40xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %sum = arith.addi %theirs, %b : i32
      scf.yield %sum, %a : i32, i32
    }
    %bonus = vector.reduction <add>, %pair : vector<2xi32> into i32
    %chosen = arith.select %is_low, %bonus, %right : i32
    %result = arith.addi %left, %chosen : i32
    memref.store %result, %out[%thread] : memref<40xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<40xi32>, vector<40xi32>
  vector.print %all : vector<40xi32>
  return
}
