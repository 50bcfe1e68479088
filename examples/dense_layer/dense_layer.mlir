// A dense layer with a ReLU: scores = max(weights * input + bias, 0).
// Each argument becomes a field of a C++ class, and `emitc.field_ref` gives the name to look it up by.
memref.global "private" constant @weights : memref<3x4xf32> =
    dense<[[0.5, -1.0, 0.25, 2.0], [1.5, 0.5, -0.5, 0.0], [-2.0, 1.0, 1.0, -1.0]]>

func.func @dense(%input: memref<4xf32> {emitc.field_ref = ["input"]},
                 %bias: memref<3xf32> {emitc.field_ref = ["bias"]},
                 %scores: memref<3xf32> {emitc.field_ref = ["scores"]}) {
  %weights = memref.get_global @weights : memref<3x4xf32>
  %zero = arith.constant 0.0 : f32
  affine.for %row = 0 to 3 {
    %start = affine.load %bias[%row] : memref<3xf32>
    %sum = affine.for %column = 0 to 4 iter_args(%partial = %start) -> f32 {
      %weight = affine.load %weights[%row, %column] : memref<3x4xf32>
      %value = affine.load %input[%column] : memref<4xf32>
      %product = arith.mulf %weight, %value : f32
      %next = arith.addf %partial, %product : f32
      affine.yield %next : f32
    }
    %score = arith.maxnumf %sum, %zero : f32
    affine.store %score, %scores[%row] : memref<3xf32>
  }
  return
}
