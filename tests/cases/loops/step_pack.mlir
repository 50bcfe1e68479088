// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=promote,pack --simplify
memref.global @a : memref<64x64xf32>
memref.global @c : memref<64x64xf32>

// The rows of %a that j picks are transposed into a panel, strip by strip.
func.func @gram() {
  %a = memref.get_global @a : memref<64x64xf32>
  %c = memref.get_global @c : memref<64x64xf32>
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      affine.for %k = 0 to 64 {
        %x = affine.load %a[%i, %k] : memref<64x64xf32>
        %y = affine.load %a[%j, %k] : memref<64x64xf32>
        %old = affine.load %c[%i, %j] : memref<64x64xf32>
        %new = math.fma %x, %y, %old : f32
        affine.store %new, %c[%i, %j] : memref<64x64xf32>
      }
    }
  }
  return
}

// Here j looks for the best sum, so the strips are those of i.
func.func @best() {
  %a = memref.get_global @a : memref<64x64xf32>
  %c = memref.get_global @c : memref<64x64xf32>
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 64 {
    %best = affine.for %j = 0 to 64 iter_args(%so_far = %zero) -> f32 {
      %sum = affine.for %k = 0 to 64 iter_args(%old = %zero) -> f32 {
        %x = affine.load %a[%i, %k] : memref<64x64xf32>
        %y = affine.load %a[%j, %k] : memref<64x64xf32>
        %new = math.fma %x, %y, %old : f32
        affine.yield %new : f32
      }
      %better = arith.maximumf %so_far, %sum : f32
      affine.yield %better : f32
    }
    affine.store %best, %c[0, %i] : memref<64x64xf32>
  }
  return
}
