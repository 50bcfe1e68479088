// RUN: opt --canonicalize
func.func @constant_sizes(%n: index) -> (memref<?x?xf32>, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloc(%c4, %n) : memref<?x?xf32>
  %rows = memref.dim %m, %c0 : memref<?x?xf32>
  %cols = memref.dim %m, %c1 : memref<?x?xf32>
  return %m, %rows, %cols : memref<?x?xf32>, index, index
}

func.func @never_read(%x: f32, %m: memref<4xf32>) {
  %cell = memref.alloc() : memref<f32>
  memref.store %x, %cell[] : memref<f32>
  memref.dealloc %cell : memref<f32>
  memref.copy %m, %m : memref<4xf32> to memref<4xf32>
  return
}

func.func @casts(%m: memref<4xf32>, %i: index) -> (f32, memref<4xf32>, memref<8xf32>) {
  %any = memref.cast %m : memref<4xf32> to memref<?xf32>
  %x = memref.load %any[%i] : memref<?xf32>
  %back = memref.cast %any : memref<?xf32> to memref<4xf32>
  %wrong = memref.cast %any : memref<?xf32> to memref<8xf32>
  return %x, %back, %wrong : f32, memref<4xf32>, memref<8xf32>
}

func.func @subviews(%m: memref<8x8xf32>) -> (memref<?xf32, strided<[1], offset: ?>>, memref<8x8xf32, strided<[8, 1]>>) {
  %c2 = arith.constant 2 : index
  %row = memref.subview %m[%c2, 0] [1, %c2] [1, 1] : memref<8x8xf32> to memref<?xf32, strided<[1], offset: ?>>
  %all = memref.subview %m[0, 0] [8, 8] [1, 1] : memref<8x8xf32> to memref<8x8xf32, strided<[8, 1]>>
  return %row, %all : memref<?xf32, strided<[1], offset: ?>>, memref<8x8xf32, strided<[8, 1]>>
}

func.func @reshapes(%m: memref<2x3x4xf32>) -> (memref<2x3x4xf32>, memref<24xf32>, memref<2x3x4xf32>) {
  %rows = memref.collapse_shape %m [[0, 1], [2]] : memref<2x3x4xf32> into memref<6x4xf32>
  %back = memref.expand_shape %rows [[0, 1], [2]] output_shape [2, 3, 4] : memref<6x4xf32> into memref<2x3x4xf32>
  %flat = memref.collapse_shape %rows [[0, 1]] : memref<6x4xf32> into memref<24xf32>
  %turned = memref.transpose %m (i, j, k) -> (k, i, j) : memref<2x3x4xf32> to memref<4x2x3xf32, strided<[1, 12, 4]>>
  %upright = memref.transpose %turned (i, j, k) -> (j, k, i) : memref<4x2x3xf32, strided<[1, 12, 4]>> to memref<2x3x4xf32>
  return %back, %flat, %upright : memref<2x3x4xf32>, memref<24xf32>, memref<2x3x4xf32>
}

func.func @metadata(%m: memref<?x4xf32>) -> (memref<?x4xf32>, index) {
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<?x4xf32> -> memref<f32>, index, index, index, index, index
  %same = memref.reinterpret_cast %base to offset: [0], sizes: [%sizes#0, 4], strides: [4, 1] : memref<f32> to memref<?x4xf32>
  return %same, %strides#0 : memref<?x4xf32>, index
}
