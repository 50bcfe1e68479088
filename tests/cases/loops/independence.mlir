// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests --simplify
memref.global @a : memref<1000x1000xi32>
memref.global @b : memref<4000xi32>

// Each row needs the one above, so only the inner loop is independent.
func.func @rows_in_order() {
  %a = memref.get_global @a : memref<1000x1000xi32>
  affine.for %i = 1 to 1000 {
    affine.for %j = 1 to 1000 {
      %x = affine.load %a[%i - 1, %j - 1] : memref<1000x1000xi32>
      affine.store %x, %a[%i, %j] : memref<1000x1000xi32>
    }
  }
  return
}

// Even and odd elements never meet. Reading ahead suits lanes but not threads, and reading behind neither.
func.func @strides() {
  %b = memref.get_global @b : memref<4000xi32>
  affine.for %i = 0 to 1000 {
    %x = affine.load %b[4 * %i + 1] : memref<4000xi32>
    affine.store %x, %b[2 * %i] : memref<4000xi32>
  }
  affine.for %i = 0 to 1000 {
    %x = affine.load %b[%i + 1] : memref<4000xi32>
    affine.store %x, %b[%i] : memref<4000xi32>
  }
  affine.for %i = 0 to 1000 {
    %x = affine.load %b[%i] : memref<4000xi32>
    affine.store %x, %b[%i + 1] : memref<4000xi32>
  }
  return
}

// The sum stays in a register, if the memrefs turn out not to overlap.
func.func @sum(%terms: memref<1000xi32>, %total: memref<i32>) {
  affine.for %i = 0 to 1000 {
    %term = affine.load %terms[%i] : memref<1000xi32>
    %old = affine.load %total[] : memref<i32>
    %new = arith.addi %old, %term : i32
    affine.store %new, %total[] : memref<i32>
  }
  return
}

// Lanes store in their order, so a scatter may have them, but not threads.
func.func @scatter() {
  %a = memref.get_global @a : memref<1000x1000xi32>
  %b = memref.get_global @b : memref<4000xi32>
  affine.for %i = 0 to 1000 {
    %x = affine.load %a[0, %i] : memref<1000x1000xi32>
    %place = arith.index_cast %x : i32 to index
    memref.store %x, %b[%place] : memref<4000xi32>
  }
  return
}
