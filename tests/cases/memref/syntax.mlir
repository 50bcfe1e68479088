// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
memref.global "private" constant @table : memref<2x2xi32> = dense<[[1, 2], [3, 4]]> {alignment = 16}
memref.global @scratch : memref<f32> = uninitialized
memref.global @elsewhere : memref<8xi8, 3>

func.func @allocations(%n: index, %s: index) {
  %heap = memref.alloc(%n) {alignment = 64} : memref<?x4xf32>
  %strided = memref.alloc(%n)[%s, %s] : memref<?xf32, strided<[?], offset: ?>>
  %stack = memref.alloca() : memref<4xi1, 5>
  %row = memref.alloc(%n) : memref<?xf32>
  %longer = memref.realloc %row(%s) : memref<?xf32> to memref<?xf32>
  %fixed = memref.realloc %longer : memref<?xf32> to memref<16xf32>
  %table = memref.get_global @table : memref<2x2xi32>
  memref.dealloc %heap : memref<?x4xf32>
  %size = memref.alloca_scope -> index {
    memref.alloca_scope.return %n : index
  }
  memref.alloca_scope {
  }
  return
}

func.func @accesses(%m: memref<4x?xf32>, %k: memref<8xi32>, %i: index, %x: f32, %w: i32) {
  %a = memref.load %m[%i, %i] {nontemporal = true} : memref<4x?xf32>
  memref.store %x, %m[%i, %i] {alignment = 4} : memref<4x?xf32>
  %b = memref.atomic_rmw maximumf %x, %m[%i, %i] : (f32, memref<4x?xf32>) -> f32
  %c = memref.atomic_rmw xori %w, %k[%i] : (i32, memref<8xi32>) -> i32
  %d = memref.generic_atomic_rmw %k[%i] : memref<8xi32> {
  ^bb0(%old: i32):
    %new = arith.muli %old, %w : i32
    memref.atomic_yield %new : i32
  }
  memref.prefetch %k[%i], write, locality<2>, data : memref<8xi32>
  memref.copy %m, %m : memref<4x?xf32> to memref<4x?xf32>
  memref.dma_start %m[%i, %i], %m[%i, %i], %i, %k[%i], %i, %i : memref<4x?xf32>, memref<4x?xf32>, memref<8xi32>
  memref.dma_wait %k[%i], %i : memref<8xi32>
  return
}

func.func @queries(%m: memref<4x?xf32, strided<[?, 1], offset: 3>>, %u: memref<*xf32>, %i: index) {
  %size = memref.dim %m, %i : memref<4x?xf32, strided<[?, 1], offset: 3>>
  %rank = memref.rank %u : memref<*xf32>
  %address = memref.extract_aligned_pointer_as_index %u : memref<*xf32> -> index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<4x?xf32, strided<[?, 1], offset: 3>> -> memref<f32>, index, index, index, index, index
  return
}

func.func @casts(%m: memref<4x8xf32>, %u: memref<*xf32>) {
  %a = memref.cast %m : memref<4x8xf32> to memref<?x8xf32, strided<[8, ?], offset: ?>>
  %b = memref.cast %u : memref<*xf32> to memref<4x?xf32>
  %c = memref.memory_space_cast %m : memref<4x8xf32> to memref<4x8xf32, 1>
  %d = memref.assume_alignment %m, 16 : memref<4x8xf32>
  %e:2 = memref.distinct_objects %m, %b : memref<4x8xf32>, memref<4x?xf32>
  return
}

func.func @slices(%m: memref<8x1x16xf32>, %d: memref<?x?xf32>, %i: index) {
  %a = memref.subview %m[2, 0, 4] [4, 1, 4] [1, 1, 2] : memref<8x1x16xf32> to memref<4x1x4xf32, strided<[16, 16, 2], offset: 36>>
  %b = memref.subview %m[%i, 0, 0] [1, 1, 8] [1, 1, 1] : memref<8x1x16xf32> to memref<1x8xf32, strided<[16, 1], offset: ?>>
  %c = memref.subview %d[0, 0] [%i, 1] [%i, 1] : memref<?x?xf32> to memref<?xf32, strided<[?]>>
  %e = memref.reinterpret_cast %m to offset: [2], sizes: [%i, 4], strides: [4, 1] : memref<8x1x16xf32> to memref<?x4xf32, strided<[4, 1], offset: 2>>
  return
}

func.func @reshapes(%m: memref<4x6xf32>, %s: memref<4x1x6xf32, strided<[12, 5, 2], offset: 1>>, %d: memref<?xf32>, %bytes: memref<256xi8>, %list: memref<3xi32>, %i: index) {
  %a = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 3] : memref<4x6xf32> into memref<4x2x3xf32>
  %b = memref.expand_shape %d [[0, 1]] output_shape [%i, 4] : memref<?xf32> into memref<?x4xf32>
  %c = memref.collapse_shape %s [[0, 1], [2]] : memref<4x1x6xf32, strided<[12, 5, 2], offset: 1>> into memref<4x6xf32, strided<[12, 2], offset: 1>>
  %e = memref.expand_shape %c [[0, 1], [2]] output_shape [2, 2, 6] : memref<4x6xf32, strided<[12, 2], offset: 1>> into memref<2x2x6xf32, strided<[24, 12, 2], offset: 1>>
  %f = memref.collapse_shape %c [[0, 1]] : memref<4x6xf32, strided<[12, 2], offset: 1>> into memref<24xf32, strided<[2], offset: 1>>
  %dense = memref.cast %d : memref<?xf32> to memref<?xf32, strided<[1]>>
  %rows = memref.expand_shape %dense [[0, 1]] output_shape [%i, 4] : memref<?xf32, strided<[1]>> into memref<?x4xf32>
  %g = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32, strided<[1, 6]>>
  %h = memref.reshape %m(%list) : (memref<4x6xf32>, memref<3xi32>) -> memref<?x?x2xf32>
  %k = memref.view %bytes[%i][%i] : memref<256xi8> to memref<?x4xf32>
  return
}
