// RUN: ! run
// RUN: ! run --device interpreter
// RUN: ! opt --convert-to-emitc
memref.global constant @weights : memref<2xf32> = dense_resource<weights>

func.func @main() -> f32 {
  %c0 = arith.constant 0 : index
  %weights = memref.get_global @weights : memref<2xf32>
  %first = memref.load %weights[%c0] : memref<2xf32>
  return %first : f32
}
