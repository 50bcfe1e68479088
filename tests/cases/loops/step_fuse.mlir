// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=fuse,redundant --simplify
memref.global @a : memref<1001xf32>
memref.global @t : memref<1001xf32>

// The first two loops become one, which loads once and stores to %t once. The third reads ahead.
func.func @chain() {
  %a = memref.get_global @a : memref<1001xf32>
  %t = memref.get_global @t : memref<1001xf32>
  affine.for %i = 0 to 1000 {
    %x = affine.load %a[%i] : memref<1001xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %t[%i] : memref<1001xf32>
  }
  affine.for %i = 0 to 1000 {
    %x = affine.load %a[%i] : memref<1001xf32>
    %y = affine.load %t[%i] : memref<1001xf32>
    %z = arith.addf %x, %y : f32
    affine.store %z, %t[%i] : memref<1001xf32>
  }
  affine.for %i = 0 to 1000 {
    %x = affine.load %t[%i + 1] : memref<1001xf32>
    affine.store %x, %a[%i] : memref<1001xf32>
  }
  return
}
