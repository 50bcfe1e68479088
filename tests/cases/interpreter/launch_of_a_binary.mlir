// RUN: opt --gpu-kernel-outlining --spirv-attach-target='ver=v1.3 caps=Shader' --convert-gpu-to-spirv --spirv-lower-abi-attrs --spirv-update-vce --gpu-module-to-binary | run --device interpreter
// The binary takes a scalar, and initializes what the host then reads.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %data = memref.alloc() : memref<2xf32>
  %half = arith.constant 0.5 : f32
  %value = arith.addf %half, %half : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    memref.store %value, %data[%thread] : memref<2xf32>
    gpu.terminator
  }
  %written = memref.load %data[%c1] : memref<2xf32>
  vector.print %written : f32
  return
}
