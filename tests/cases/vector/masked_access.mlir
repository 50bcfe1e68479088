// RUN: run
// RUN: run --device interpreter
// RUN: opt --canonicalize --cse | run
memref.global "private" @line : memref<8xi32> = dense<[0, 10, 20, 30, 40, 50, 60, 70]>

func.func @access(%m: memref<8xi32>, %mask: vector<4xi1>, %places: vector<2x2xi32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %rest = arith.constant dense<[-1, -2, -3, -4]> : vector<4xi32>
  %loaded = vector.maskedload %m[%c3], %mask, %rest : memref<8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %loaded : vector<4xi32>
  %expanded = vector.expandload %m[%c3], %mask, %rest : memref<8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %expanded : vector<4xi32>

  %square_mask = vector.shape_cast %mask : vector<4xi1> to vector<2x2xi1>
  %square_rest = vector.shape_cast %rest : vector<4xi32> to vector<2x2xi32>
  %gathered = vector.gather %m[%c3] [%places], %square_mask, %square_rest
      : memref<8xi32>, vector<2x2xi32>, vector<2x2xi1>, vector<2x2xi32> into vector<2x2xi32>
  vector.print %gathered : vector<2x2xi32>

  %flat_places = vector.shape_cast %places : vector<2x2xi32> to vector<4xi32>
  vector.scatter %m[%c3] [%flat_places], %mask, %rest : memref<8xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  %scattered = vector.load %m[%c0] : memref<8xi32>, vector<8xi32>
  vector.print %scattered : vector<8xi32>
  vector.compressstore %m[%c0], %mask, %loaded : memref<8xi32>, vector<4xi1>, vector<4xi32>
  vector.maskedstore %m[%c3], %mask, %expanded : memref<8xi32>, vector<4xi1>, vector<4xi32>
  %stored = vector.load %m[%c0] : memref<8xi32>, vector<8xi32>
  vector.print %stored : vector<8xi32>
  return
}

func.func @main() {
  %m = memref.get_global @line : memref<8xi32>
  %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  // The inactive lane points far outside the buffer.
  %places = arith.constant dense<[[4, 1000000], [-3, 1]]> : vector<2x2xi32>
  call @access(%m, %mask, %places) : (memref<8xi32>, vector<4xi1>, vector<2x2xi32>) -> ()
  return
}
