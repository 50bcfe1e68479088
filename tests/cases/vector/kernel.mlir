// RUN: run
// RUN: run --device interpreter
// RUN: run --device vulkan
// REQUIRES: vulkan
// Each thread takes a tile that may hang over the edge, and rows of 6 lanes are split on a GPU.
memref.global "private" @grid : memref<3x5xi32> = dense<[[1, 2, 3, 4, 5], [6, 7, 8, 9, 10], [11, 12, 13, 14, 15]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %grid = memref.get_global @grid : memref<3x5xi32>
  %sums = memref.alloc() : memref<3x6xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%row, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %pad = arith.constant 100 : i32
    %zeros = arith.constant dense<0> : vector<6xi32>
    %tile = vector.transfer_read %grid[%row, %c0], %pad : memref<3x5xi32>, vector<2x6xi32>
    %columns = vector.multi_reduction <add>, %tile, %zeros [0] : vector<2x6xi32> to vector<6xi32>
    %least = vector.reduction <minsi>, %columns : vector<6xi32> into i32
    %place = arith.addi %row, %c3 : index
    %marked = vector.insert %least, %columns[%place] : i32 into vector<6xi32>
    vector.store %marked, %sums[%row, %c0] : memref<3x6xi32>, vector<6xi32>
    gpu.terminator
  }
  %all = vector.load %sums[%c0, %c0] : memref<3x6xi32>, vector<3x6xi32>
  vector.print %all : vector<3x6xi32>
  memref.dealloc %sums : memref<3x6xi32>
  return
}
