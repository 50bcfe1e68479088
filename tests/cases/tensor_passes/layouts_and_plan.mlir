// The first result has its channels innermost. The third buffer takes the place of the first.
// RUN: opt --one-shot-bufferize=mark --choose-buffer-layouts --plan-memory

!image = tensor<1x8x8x8xf32>
func.func @main(%x: !image, %w: tensor<8x8x1x1xf32>, %zero: f32) -> !image {
  %empty = tensor.empty() : !image
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !image) -> !image
  %a = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, tensor<8x8x1x1xf32>) outs(%zeros : !image) -> !image
  %b = linalg.exp ins(%a : !image) outs(%empty : !image) -> !image
  %c = linalg.exp ins(%b : !image) outs(%empty : !image) -> !image
  %d = linalg.exp ins(%c : !image) outs(%empty : !image) -> !image
  return %d : !image
}
