// y = 2x + y on a million floats, with one GPU thread for each.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 1048576 : index
  %blocks = arith.constant 4096 : index
  %threads = arith.constant 256 : index
  %two = arith.constant 2.0 : f32
  %x = memref.alloc() : memref<1048576xf32>
  %y = memref.alloc() : memref<1048576xf32>
  scf.for %i = %c0 to %n step %c1 {
    %integer = arith.index_cast %i : index to i32
    %real = arith.sitofp %integer : i32 to f32
    memref.store %real, %x[%i] : memref<1048576xf32>
    memref.store %two, %y[%i] : memref<1048576xf32>
  }

  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    %xi = memref.load %x[%i] : memref<1048576xf32>
    %yi = memref.load %y[%i] : memref<1048576xf32>
    %scaled = arith.mulf %two, %xi : f32
    %sum = arith.addf %scaled, %yi : f32
    memref.store %sum, %y[%i] : memref<1048576xf32>
    gpu.terminator
  }

  %first = vector.load %y[%c0] : memref<1048576xf32>, vector<4xf32>
  vector.print %first : vector<4xf32>
  memref.dealloc %x : memref<1048576xf32>
  memref.dealloc %y : memref<1048576xf32>
  return
}
