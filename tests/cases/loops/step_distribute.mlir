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
