// RUN: ! run

memref.global @step : memref<index> = dense<0>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %cell = memref.get_global @step : memref<index>
  %step = memref.load %cell[] : memref<index>
  scf.for %i = %c0 to %c4 step %step {
    vector.print %i : index
  }
  return
}
