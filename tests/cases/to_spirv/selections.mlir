// RUN: opt --convert-math-to-spirv --convert-index-to-spirv --convert-memref-to-spirv

// A pass converts its own dialect, with casts where its values meet the others.
func.func @partly(%table: memref<4x8xf32, #spirv.storage_class<StorageBuffer>>, %row: index) -> f32 {
  %column = index.mul %row, %row
  %next = arith.addi %column, %row : index
  %element = memref.load %table[%row, %next] : memref<4x8xf32, #spirv.storage_class<StorageBuffer>>
  %root = math.sqrt %element : f32
  %twice = arith.addf %root, %root : f32
  return %twice : f32
}
