// RUN: ! opt
func.func @f(%m: memref<4xf32>, %i: i32, %c: i1) {
  scf.if %c {
    %x = arith.addi %i, %i : i32
  }
  vector.print %x : i32
  return
}
