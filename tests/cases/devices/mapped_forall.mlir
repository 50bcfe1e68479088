// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// RUN: opt --gpu-launch-mapped-loops | run --device interpreter
// REQUIRES: vulkan

// Each workgroup fills a row of its own, reverses that, and has one thread count the rows.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %out = memref.alloc() : memref<3x6xi32>
  %counts = memref.alloc() : memref<3xi32>
  scf.forall (%i) in (3) {
    memref.store %zero, %counts[%i] : memref<3xi32>
  } {mapping = [#gpu.thread<linear_dim_0>]}
  scf.forall (%block) in (3) {
    %row = memref.alloc() : memref<6xi32>
    scf.forall (%y, %x) in (2, 3) {
      %at = affine.apply affine_map<(y, x) -> (3 * y + x)>(%y, %x)
      %number = affine.apply affine_map<(b, at) -> (10 * b + at)>(%block, %at)
      %word = arith.index_cast %number : index to i32
      memref.store %word, %row[%at] : memref<6xi32>
    } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
    scf.forall (%x) = (0) to (6) step (1) {
      %from = arith.subi %c5, %x : index
      %word = memref.load %row[%from] : memref<6xi32>
      memref.store %word, %out[%block, %x] : memref<3x6xi32>
    } {mapping = [#gpu.thread<x>]}
    %old = memref.load %counts[%block] : memref<3xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %counts[%block] : memref<3xi32>
    memref.dealloc %row : memref<6xi32>
  } {mapping = [#gpu.block<x>]}
  %rows = vector.transfer_read %out[%c0, %c0], %zero : memref<3x6xi32>, vector<3x6xi32>
  vector.print %rows : vector<3x6xi32>
  %all = vector.load %counts[%c0] : memref<3xi32>, vector<3xi32>
  vector.print %all : vector<3xi32>
  return
}
