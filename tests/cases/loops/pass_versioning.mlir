// RUN: opt --add-checks --simplify --version-checked-loops --simplify --optimize-loop-nests=only=parallel --simplify
// One test before the loop covers its bounds and the overlap of its memrefs.
func.func @copy(%from: memref<?xf32>, %to: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %from, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %from[%i] : memref<?xf32>
    memref.store %x, %to[%i] : memref<?xf32>
  }
  return
}
