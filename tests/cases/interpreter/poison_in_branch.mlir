// RUN: ! run --device interpreter
// Poison does no harm while it is passed over, and keeps its origin through memory.

func.func @main() {
  %big = arith.constant 127 : i8
  %false = arith.constant false
  %poison = arith.addi %big, %big overflow<nsw> : i8
  %chosen = arith.select %false, %poison, %big : i8
  vector.print %chosen : i8
  %cell = memref.alloca() : memref<i8>
  memref.store %poison, %cell[] : memref<i8>
  %loaded = memref.load %cell[] : memref<i8>
  %is_big = arith.cmpi eq, %loaded, %big : i8
  scf.if %is_big {
  }
  return
}
