// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=parallel --simplify
memref.global @a : memref<100x100xf32>
memref.global @b : memref<1000xf32>

// Only the bounds of the inner loop keep the two triangles apart.
func.func @mirror() {
  %a = memref.get_global @a : memref<100x100xf32>
  affine.for %i = 0 to 100 {
    affine.for %j = affine_map<(i) -> (i)>(%i) to 100 {
      %x = affine.load %a[%i, %j] : memref<100x100xf32>
      affine.store %x, %a[%j, %i] : memref<100x100xf32>
    }
  }
  return
}

// Eight neighbours may run side by side. The second loop is cut where its subscripts cross.
func.func @distances() {
  %b = memref.get_global @b : memref<1000xf32>
  affine.for %i = 8 to 1000 {
    %x = affine.load %b[%i - 8] : memref<1000xf32>
    affine.store %x, %b[%i] : memref<1000xf32>
  }
  affine.for %i = 0 to 1000 {
    %x = affine.load %b[999 - %i] : memref<1000xf32>
    affine.store %x, %b[%i] : memref<1000xf32>
  }
  return
}
