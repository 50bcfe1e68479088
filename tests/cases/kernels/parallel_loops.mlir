// RUN: run
// RUN: opt --gpu-map-parallel-loops --convert-parallel-loops-to-gpu | run
// RUN: opt --gpu-map-parallel-loops=mapping-policy=innermost-first --convert-parallel-loops-to-gpu | run

// Tiles whose last one is short, a loop with more trips than a launch has threads, and a body that
// writes beside its inner loop. Each element must be updated exactly once.
func.func @update(%data: memref<3x700xi32>, %columns: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  scf.parallel (%row, %tile) = (%c0, %c0) to (%c3, %columns) step (%c1, %c64) {
    %left = arith.subi %columns, %tile : index
    %width = arith.minsi %left, %c64 : index
    scf.parallel (%i) = (%c0) to (%width) step (%c1) {
      %column = arith.addi %tile, %i : index
      %old = memref.load %data[%row, %column] : memref<3x700xi32>
      %new = arith.addi %old, %one : i32
      memref.store %new, %data[%row, %column] : memref<3x700xi32>
    }
  }
  scf.forall (%row) in (3) {
    scf.forall (%column) = (1) to (700) step (2) {
      %old = memref.load %data[%row, %column] : memref<3x700xi32>
      %number = arith.index_cast %column : index to i32
      %new = arith.addi %old, %number : i32
      memref.store %new, %data[%row, %column] : memref<3x700xi32>
    }
  }
  scf.parallel (%row) = (%c0) to (%c3) step (%c1) {
    %first = memref.load %data[%row, %c0] : memref<3x700xi32>
    %bumped = arith.addi %first, %one : i32
    memref.store %bumped, %data[%row, %c0] : memref<3x700xi32>
    scf.parallel (%column) = (%c1) to (%c3) step (%c1) {
      memref.store %bumped, %data[%row, %column] : memref<3x700xi32>
    }
  }
  return
}

memref.global "private" @data : memref<3x700xi32> = dense<0>

func.func @main() {
  %data = memref.get_global @data : memref<3x700xi32>
  %columns = arith.constant 650 : index
  call @update(%data, %columns) : (memref<3x700xi32>, index) -> ()
  %zero = arith.constant 0 : i32
  affine.for %row = 0 to 3 {
    %sum = affine.for %column = 0 to 700 iter_args(%so_far = %zero) -> i32 {
      %element = affine.load %data[%row, %column] : memref<3x700xi32>
      %next = arith.addi %so_far, %element : i32
      affine.yield %next : i32
    }
    vector.print %sum : i32
  }
  return
}
