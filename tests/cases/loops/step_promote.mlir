// RUN: opt --lower-affine --simplify --optimize-loop-nests=only=promote --simplify
memref.global @a : memref<100x100xi32>
memref.global @best : memref<100xi32>

// The element was just written, so the loop may keep it in a register, though only an arm stores to it.
func.func @after_store(%least: i32) {
  %a = memref.get_global @a : memref<100x100xi32>
  %best = memref.get_global @best : memref<100xi32>
  affine.for %i = 0 to 100 {
    affine.store %least, %best[%i] : memref<100xi32>
    affine.for %j = 0 to 100 {
      %x = affine.load %a[%i, %j] : memref<100x100xi32>
      %old = affine.load %best[%i] : memref<100xi32>
      %is_better = arith.cmpi sgt, %x, %old : i32
      scf.if %is_better {
        memref.store %x, %best[%i] : memref<100xi32>
      }
    }
  }
  return
}

// This one may never be written, so it stays in memory.
func.func @maybe_unwritten() {
  %a = memref.get_global @a : memref<100x100xi32>
  %best = memref.get_global @best : memref<100xi32>
  affine.for %i = 0 to 100 {
    affine.for %j = 0 to 100 {
      %x = affine.load %a[%i, %j] : memref<100x100xi32>
      %old = affine.load %best[%i] : memref<100xi32>
      %is_better = arith.cmpi sgt, %x, %old : i32
      scf.if %is_better {
        memref.store %x, %best[%i] : memref<100xi32>
      }
    }
  }
  return
}
