// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=parallel,distribute --simplify
memref.global @a : memref<1024xf32>
memref.global @b : memref<1024xf32>

// The exponentials get a loop of their own.
func.func @filter(%decay: f32) {
  %a = memref.get_global @a : memref<1024xf32>
  %b = memref.get_global @b : memref<1024xf32>
  %last = affine.for %i = 0 to 1024 iter_args(%state = %decay) -> f32 {
    %x = affine.load %a[%i] : memref<1024xf32>
    %y = math.exp %x : f32
    %next = math.fma %state, %decay, %y : f32
    affine.store %next, %b[%i] : memref<1024xf32>
    affine.yield %next : f32
  }
  return
}

// The rows' sums run on threads, and are then added up in order.
func.func @sum_of_rows(%rows: memref<64x64xf32>, %zero: f32) -> f32 {
  %total = affine.for %i = 0 to 64 iter_args(%so_far = %zero) -> f32 {
    %row = affine.for %j = 0 to 64 iter_args(%sum = %zero) -> f32 {
      %x = affine.load %rows[%i, %j] : memref<64x64xf32>
      %more = arith.addf %sum, %x : f32
      affine.yield %more : f32
    }
    %next = arith.addf %so_far, %row : f32
    affine.yield %next : f32
  }
  return %total : f32
}
