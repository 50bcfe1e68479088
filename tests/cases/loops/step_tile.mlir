// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=tile --simplify
memref.global @a : memref<256x256xf32>
memref.global @b : memref<256x256xf32>

func.func @transpose() {
  %a = memref.get_global @a : memref<256x256xf32>
  %b = memref.get_global @b : memref<256x256xf32>
  affine.for %i = 0 to 256 {
    affine.for %j = 0 to 256 {
      %x = affine.load %a[%j, %i] : memref<256x256xf32>
      affine.store %x, %b[%i, %j] : memref<256x256xf32>
    }
  }
  return
}
