// RUN: opt --convert-elementwise-to-linalg --one-shot-bufferize --convert-linalg-to-parallel-loops --canonicalize

func.func @square(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %square = arith.mulf %x, %x : tensor<?x4xf32>
  return %square : tensor<?x4xf32>
}

// A reduction stays an ordinary loop.
func.func @row_sums(%rows: memref<8x4xf32>, %sums: memref<8xf32>) {
  linalg.reduce { arith.addf } ins(%rows : memref<8x4xf32>) outs(%sums : memref<8xf32>) dimensions = [1]
  return
}
