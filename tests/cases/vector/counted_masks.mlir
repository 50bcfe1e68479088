// RUN: run --device interpreter
// RUN: run
// A mask may come from a scalar or from narrower lanes. Only its own lanes count.

func.func private @count(%all: i1, %bytes: vector<64xi8>, %to: memref<128xi32>) -> (i32, i32) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %zeros = arith.constant dense<0> : vector<64xi8>
  %counts:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %zero, %y = %zero) -> (i32, i32) {
    %uniform = vector.broadcast %all : i1 to vector<64xi1>
    %ones = arith.extui %uniform : vector<64xi1> to vector<64xi32>
    %next_x = vector.reduction <add>, %ones, %x : vector<64xi32> into i32
    %positive = arith.cmpi sgt, %bytes, %zeros : vector<64xi8>
    %words = arith.extsi %bytes : vector<64xi8> to vector<64xi32>
    vector.compressstore %to[%c0], %positive, %words : memref<128xi32>, vector<64xi1>, vector<64xi32>
    %stored = vector.load %to[%c0] : memref<128xi32>, vector<128xi32>
    %next_y = vector.reduction <add>, %stored, %y : vector<128xi32> into i32
    scf.yield %next_x, %next_y : i32, i32
  }
  return %counts#0, %counts#1 : i32, i32
}

memref.global @packed : memref<128xi32> = dense<1000>

func.func @main() {
  %true = arith.constant true
  %mask = arith.constant dense<3> : vector<64xi8>
  %step = vector.step : vector<64xindex>
  %lanes = arith.index_cast %step : vector<64xindex> to vector<64xi8>
  %bytes = arith.andi %lanes, %mask : vector<64xi8>
  %to = memref.get_global @packed : memref<128xi32>
  %x, %y = call @count(%true, %bytes, %to) : (i1, vector<64xi8>, memref<128xi32>) -> (i32, i32)
  vector.print %x : i32
  vector.print %y : i32
  return
}
