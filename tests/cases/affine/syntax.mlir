// RUN: opt
// RUN: opt --mlir-print-op-generic | opt

func.func @loops(%n: index, %data: memref<?x8xf32>, %start: f32) -> f32 {
  %total = affine.for %i = 0 to %n step 2 iter_args(%sum = %start) -> f32 {
    affine.for %j = max affine_map<(d0) -> (d0 - 4, 0)>(%i) to min affine_map<(d0)[s0] -> (d0, s0, 8)>(%i)[%n] {
      %row = affine.vector_load %data[%i floordiv 2, 0] : memref<?x8xf32>, vector<8xf32>
      affine.vector_store %row, %data[symbol(%n) - %j - 1, 0] : memref<?x8xf32>, vector<8xf32>
    } {note}
    %next = affine.if affine_set<(d0)[s0] : (d0 mod 3 == 0, s0 - d0 - 1 >= 0)>(%i)[%n] -> f32 {
      %value = affine.load %data[%i, 7] : memref<?x8xf32>
      affine.yield %value : f32
    } else {
      affine.yield %sum : f32
    }
    affine.yield %next : f32
  }
  %most = affine.parallel (%i, %j) = (max(1, %n - 4), 0) to (symbol(%n), 8) step (1, 2) reduce ("maximumf") -> f32 {
    affine.store %total, %data[%i, %j + 1] : memref<?x8xf32>
    affine.yield %total : f32
  }
  return %most : f32
}

func.func @indices(%i: index, %n: index) {
  %0 = affine.apply affine_map<(d0)[s0] -> (d0 * s0 + 1)>(%i)[%n]
  %1 = affine.min affine_map<(d0) -> (d0, 16)>(%i)
  %2 = affine.max affine_map<()[s0] -> (s0 ceildiv 4, 1)>()[%n]
  %3:3 = affine.delinearize_index %i into (%n, 4) : index, index, index
  %4 = affine.linearize_index disjoint [%3#1, %3#2] by (%n, 4) : index
  return
}

func.func @transfers(%i: index, %far: memref<64xf32>, %near: memref<16xf32, 1>, %tag: memref<1xi32>) {
  affine.prefetch %far[%i + 16], read, locality<3>, data : memref<64xf32>
  affine.dma_start %far[%i], %near[0], %tag[0], %i, %i, %i : memref<64xf32>, memref<16xf32, 1>, memref<1xi32>
  affine.dma_wait %tag[0], %i : memref<1xi32>
  return
}
