// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=interchange --simplify
memref.global @a : memref<100x100xf32>

// The loop along the rows goes inside.
func.func @by_columns() {
  %a = memref.get_global @a : memref<100x100xf32>
  affine.for %j = 0 to 90 {
    affine.for %i = 1 to 100 {
      %x = affine.load %a[%i - 1, %j] : memref<100x100xf32>
      affine.store %x, %a[%i, %j] : memref<100x100xf32>
    }
  }
  return
}

// An element comes from a later row of the column before, so the order stays.
func.func @forbidden() {
  %a = memref.get_global @a : memref<100x100xf32>
  affine.for %j = 1 to 90 {
    affine.for %i = 0 to 99 {
      %x = affine.load %a[%i + 1, %j - 1] : memref<100x100xf32>
      affine.store %x, %a[%i, %j] : memref<100x100xf32>
    }
  }
  return
}
