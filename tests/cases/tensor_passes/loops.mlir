// RUN: opt --convert-linalg-to-loops --canonicalize

func.func @convolution(%image: memref<?xf32>, %filter: memref<3xf32>, %out: memref<?xf32>) {
  linalg.conv_1d ins(%image, %filter : memref<?xf32>, memref<3xf32>) outs(%out : memref<?xf32>)
  return
}
