// RUN: opt --add-checks --simplify --remove-proven-checks=index-bitwidth=32 --simplify
// With 64 bits the index is below 16. With 32 it may be negative, so its check stays.
func.func @top_bits(%m: memref<16xi32>, %word: i32) -> i32 {
  %c28 = arith.constant 28 : index
  %wide = arith.index_castui %word : i32 to index
  %i = arith.shrsi %wide, %c28 : index
  %x = memref.load %m[%i] : memref<16xi32>
  %j = arith.shrui %wide, %c28 : index
  memref.store %x, %m[%j] : memref<16xi32>
  return %x : i32
}
