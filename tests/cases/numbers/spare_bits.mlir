// RUN: run
// RUN: run --O0
// RUN: run --device interpreter
// Memory may hold anything above an emulated integer's bits. The type alone shows that the index is in bounds.

memref.global @bytes : memref<1xi8> = dense<-13>
memref.global @table : memref<16xi32> = dense<[0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %bytes = memref.get_global @bytes : memref<1xi8>
  %nibbles = memref.view %bytes[%c0][] : memref<1xi8> to memref<1xi4>
  %nibble = memref.load %nibbles[%c0] : memref<1xi4>
  %position = arith.index_castui %nibble : i4 to index
  %table = memref.get_global @table : memref<16xi32>
  %entry = memref.load %table[%position] : memref<16xi32>
  cf.switch %nibble : i4, [default: ^end, 3: ^found]
^found:
  vector.print %entry : i32
  cf.br ^end
^end:
  return
}
