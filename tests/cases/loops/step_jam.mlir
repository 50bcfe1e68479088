// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=promote,parallel,forward,jam,redundant --simplify
memref.global @a : memref<64x64xf32>
memref.global @x : memref<64xf32>

// Four rows share each load and store of %x.
func.func @register_tile() {
  %a = memref.get_global @a : memref<64x64xf32>
  %x = memref.get_global @x : memref<64xf32>
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %term = affine.load %a[%i, %j] : memref<64x64xf32>
      %old = affine.load %x[%j] : memref<64xf32>
      %new = arith.addf %old, %term : f32
      affine.store %new, %x[%j] : memref<64xf32>
    }
  }
  return
}

// The columns left of a strip are jammed, and the triangle in it is not.
func.func @triangle() {
  %a = memref.get_global @a : memref<64x64xf32>
  %x = memref.get_global @x : memref<64xf32>
  affine.for %i = 0 to 60 {
    affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
      %factor = affine.load %a[%i, %j] : memref<64x64xf32>
      %known = affine.load %x[%j] : memref<64xf32>
      %old = affine.load %x[%i] : memref<64xf32>
      %new = math.fma %factor, %known, %old : f32
      affine.store %new, %x[%i] : memref<64xf32>
    }
  }
  return
}

// Each row needs the next element of the row above, so the copies are skewed.
func.func @wavefront() {
  %a = memref.get_global @a : memref<64x64xf32>
  affine.for %i = 1 to 61 {
    affine.for %j = 1 to 63 {
      %left = affine.load %a[%i, %j - 1] : memref<64x64xf32>
      %above = affine.load %a[%i - 1, %j + 1] : memref<64x64xf32>
      %new = arith.divf %left, %above : f32
      affine.store %new, %a[%i, %j] : memref<64x64xf32>
    }
  }
  return
}
