// RUN: ! run --O0
// What was printed before a fault is not lost.

func.func @main() {
  %buffer = memref.alloc() : memref<4xf32>
  vector.print str "allocated\n"
  memref.dealloc %buffer : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32>
  return
}
