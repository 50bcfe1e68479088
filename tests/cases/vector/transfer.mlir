// RUN: run
// RUN: run --device interpreter
// RUN: opt --canonicalize --cse | run
memref.global "private" @grid : memref<3x4xi32> = dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]>

func.func @show(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %all = vector.transfer_read %m[%c0, %c0], %pad {in_bounds = [true, true]} : memref<?x?xi32>, vector<3x4xi32>
  vector.print %all : vector<3x4xi32>
  return
}

func.func @read(%m: memref<?x?xi32>, %c1: index, %c2: index) {
  %pad = arith.constant -1 : i32
  %edge = vector.transfer_read %m[%c1, %c2], %pad : memref<?x?xi32>, vector<3x3xi32>
  vector.print %edge : vector<3x3xi32>
  %turned = vector.transfer_read %m[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}
      : memref<?x?xi32>, vector<3x4xi32>
  vector.print %turned : vector<3x4xi32>
  %columns = vector.transfer_read %m[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (0, i)>, in_bounds = [true, false]}
      : memref<?x?xi32>, vector<2x3xi32>
  vector.print %columns : vector<2x3xi32>
  %mask = arith.constant dense<[[true, false, true], [false, true, true]]> : vector<2x3xi1>
  %masked = vector.transfer_read %m[%c1, %c2], %pad, %mask {permutation_map = affine_map<(i, j) -> (j, i)>}
      : memref<?x?xi32>, vector<3x2xi32>
  vector.print %masked : vector<3x2xi32>
  %point = vector.transfer_read %m[%c1, %c2], %pad : memref<?x?xi32>, vector<i32>
  vector.print %point : vector<i32>

  %odd = memref.subview %m[0, 1] [3, 2] [1, 2] : memref<?x?xi32> to memref<3x2xi32, strided<[?, 2], offset: 1>>
  %c0 = arith.constant 0 : index
  %strided = vector.transfer_read %odd[%c2, %c0], %pad : memref<3x2xi32, strided<[?, 2], offset: 1>>, vector<3xi32>
  vector.print %strided : vector<3xi32>
  return
}

func.func @write(%m: memref<?x?xi32>, %c1: index, %c2: index) {
  %v = arith.constant dense<[[70, 71, 72], [80, 81, 82]]> : vector<2x3xi32>
  vector.transfer_write %v, %m[%c2, %c2] : vector<2x3xi32>, memref<?x?xi32>
  call @show(%m) : (memref<?x?xi32>) -> ()
  %c0 = arith.constant 0 : index
  %mask = vector.create_mask %c1, %c2 : vector<3x2xi1>
  vector.mask %mask {
    vector.transfer_write %v, %m[%c1, %c0] {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<2x3xi32>, memref<?x?xi32>
  } : vector<3x2xi1>
  call @show(%m) : (memref<?x?xi32>) -> ()
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %grid = memref.get_global @grid : memref<3x4xi32>
  %m = memref.cast %grid : memref<3x4xi32> to memref<?x?xi32>
  call @read(%m, %c1, %c2) : (memref<?x?xi32>, index, index) -> ()
  call @write(%m, %c1, %c2) : (memref<?x?xi32>, index, index) -> ()
  return
}
