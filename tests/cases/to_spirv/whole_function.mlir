// RUN: opt --map-memref-spirv-storage-class --convert-arith-to-spirv --convert-memref-to-spirv --convert-func-to-spirv --convert-cf-to-spirv --reconcile-unrealized-casts

func.func @pair(%table: memref<4xi32, 3>, %at: index) -> (i32, index) {
  %c3 = arith.constant 3 : index
  %fits = arith.cmpi ule, %at, %c3 : index
  cf.cond_br %fits, ^read(%at : index), ^read(%c3 : index)
^read(%clamped: index):
  %element = memref.load %table[%clamped] : memref<4xi32, 3>
  return %element, %clamped : i32, index
}

func.func @first(%table: memref<4xi32, 3>, %at: index) -> i32 {
  %element, %clamped = call @pair(%table, %at) : (memref<4xi32, 3>, index) -> (i32, index)
  return %element : i32
}
