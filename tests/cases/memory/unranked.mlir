// RUN: run --O0
// RUN: run
memref.global "private" constant @numbers : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>

func.func private @describe(%m: memref<*xi32>) -> memref<*xi32> attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rank = memref.rank %m : memref<*xi32>
  scf.for %dim = %c0 to %rank step %c1 {
    %size = memref.dim %m, %dim : memref<*xi32>
    vector.print %size : index
  }
  return %m : memref<*xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %m = memref.get_global @numbers : memref<2x3xi32>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  %source = memref.cast %turned : memref<3x2xi32, strided<[1, 3]>> to memref<*xi32>
  %same = call @describe(%source) : (memref<*xi32>) -> memref<*xi32>

  %room = memref.alloc() : memref<3x2xi32>
  %target = memref.cast %room : memref<3x2xi32> to memref<*xi32>
  memref.copy %same, %target : memref<*xi32> to memref<*xi32>

  %sizes = memref.alloc(%c1) : memref<?xindex>
  memref.store %c6, %sizes[%c0] : memref<?xindex>
  %reshaped = memref.reshape %target(%sizes) : (memref<*xi32>, memref<?xindex>) -> memref<*xi32>
  %row = memref.cast %reshaped : memref<*xi32> to memref<6xi32>
  %all = vector.load %row[%c0] : memref<6xi32>, vector<6xi32>
  vector.print %all : vector<6xi32>
  return
}
