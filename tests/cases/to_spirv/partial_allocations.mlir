// RUN: opt --convert-scf-to-spirv
// A buffer that goes to a call stays, and each thread of a launch keeps its own variable.

func.func private @fill(%buffer: memref<4xf32>)

func.func @handed_on() {
  %buffer = memref.alloca() : memref<4xf32>
  call @fill(%buffer) : (memref<4xf32>) -> ()
  return
}

func.func @each_thread(%size: index, %value: f32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %size, %gy = %size, %gz = %size)
             threads(%tx, %ty, %tz) in (%sx = %size, %sy = %size, %sz = %size) {
    %own = memref.alloca() : memref<4xf32>
    memref.store %value, %own[%tx] : memref<4xf32>
    gpu.terminator
  }
  return
}
