// RUN: run --unchecked
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %row = memref.alloc(%c3) : memref<?xindex>
  memref.store %c3, %row[%c1] : memref<?xindex>
  %rows = memref.alloc() : memref<2xmemref<?xindex>>
  memref.store %row, %rows[%c1] : memref<2xmemref<?xindex>>
  %same = memref.load %rows[%c1] : memref<2xmemref<?xindex>>
  %x = memref.load %same[%c1] : memref<?xindex>
  vector.print %x : index
  return
}
