// RUN: ! run
func.func @local() -> memref<?xf32> {
  %m = memref.alloca() : memref<4xf32>
  %any = memref.cast %m : memref<4xf32> to memref<?xf32>
  return %any : memref<?xf32>
}

func.func @main() {
  %m = call @local() : () -> memref<?xf32>
  return
}
