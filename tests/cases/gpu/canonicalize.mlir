// RUN: opt --canonicalize
func.func @waits(%data: memref<4xf32>, %x: f32) {
  %nothing = gpu.wait async
  %any = memref.cast %data : memref<4xf32> to memref<?xf32>
  %set = gpu.memset async %any, %x : memref<?xf32>, f32
  %same = gpu.wait async [%set]
  gpu.wait [%nothing, %same]
  gpu.wait
  return
}

func.func @launch(%n: index, %x: f32, %out: memref<?x?xf32>) {
  %one = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    gpu.barrier
    gpu.barrier
    %alone = gpu.subgroup_reduce add %x cluster(size = 1) : (f32) -> f32
    %sum = gpu.all_reduce add %alone {} : (f32) -> f32
    memref.store %sum, %out[%bx, %tx] : memref<?x?xf32>
    gpu.terminator
  }
  return
}
