// RUN: opt --gpu-kernel-outlining

memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
memref.global "private" @total : memref<f32> = dense<0.0>

func.func private @look_up(%i: index) -> f32 {
  %table = memref.get_global @table : memref<2xf32>
  %value = memref.load %table[%i] : memref<2xf32>
  return %value : f32
}

// Constants, functions and constant globals are copied. A variable of the host is passed.
func.func @main(%groups: index, %scale: f32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %half = arith.constant 0.5 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %groups, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1)
             workgroup(%shared: memref<2xf32, #gpu.address_space<workgroup>>) {
    %value = func.call @look_up(%tx) : (index) -> f32
    %scaled = math.fma %value, %scale, %half : f32
    memref.store %scaled, %shared[%tx] : memref<2xf32, #gpu.address_space<workgroup>>
    %total = memref.get_global @total : memref<f32>
    %old = memref.atomic_rmw addf %scaled, %total[] : (f32, memref<f32>) -> f32
    gpu.terminator
  }
  %token = gpu.launch async blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                            threads(%tx, %ty, %tz) in (%sx = %groups, %sy = %c1, %sz = %c1) {
    cf.br ^done
  ^done:
    gpu.terminator
  }
  gpu.wait [%token]
  return
}
