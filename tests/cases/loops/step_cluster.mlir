// RUN: opt --lower-affine --simplify --optimize-loop-nests=only=parallel,cluster --simplify
memref.global @a : memref<1000x2xi16>
memref.global @b : memref<1000x2xi16>

// Both loads come before both stores.
func.func @channels() {
  %a = memref.get_global @a : memref<1000x2xi16>
  %b = memref.get_global @b : memref<1000x2xi16>
  affine.for %i = 0 to 1000 {
    affine.for %c = 0 to 2 {
      %x = affine.load %a[%i, %c] : memref<1000x2xi16>
      affine.store %x, %b[%i, %c] : memref<1000x2xi16>
    }
  }
  return
}

// A store stays ahead of a load that may read it.
func.func @read_back(%field: index) {
  %a = memref.get_global @a : memref<1000x2xi16>
  affine.for %i = 0 to 1000 {
    affine.for %c = 0 to 2 {
      %x = memref.load %a[%i, %field] : memref<1000x2xi16>
      %y = arith.addi %x, %x : i16
      affine.store %y, %a[%i, %c] : memref<1000x2xi16>
    }
  }
  return
}
