// RUN: opt --lower-affine --privatize-buffers
// Each iteration fills the window before it reads it. One element of the history comes from the iteration before.
func.func @windows(%a: memref<1000xi32>, %pick: index) {
  %window = memref.alloca() : memref<2xi32>
  %history = memref.alloca() : memref<2xi32>
  affine.for %i = 0 to 999 {
    affine.for %k = 0 to 2 {
      %x = affine.load %a[%i + %k] : memref<1000xi32>
      affine.store %x, %window[%k] : memref<2xi32>
    }
    %picked = memref.load %window[%pick] : memref<2xi32>
    affine.store %picked, %history[0] : memref<2xi32>
    %old = memref.load %history[%pick] : memref<2xi32>
    affine.store %old, %history[1] : memref<2xi32>
  }
  return
}
