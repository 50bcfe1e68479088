// RUN: opt --gpu-map-parallel-loops --convert-parallel-loops-to-gpu --canonicalize

func.func @exact(%data: memref<10x32xf32>, %value: f32) {
  scf.forall (%row) in (10) {
    scf.forall (%column) in (32) {
      memref.store %value, %data[%row, %column] : memref<10x32xf32>
    }
  }
  return
}

func.func @strided(%data: memref<?xf32>, %count: index, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%count) step (%c1) {
    memref.store %value, %data[%i] : memref<?xf32>
  }
  return
}
