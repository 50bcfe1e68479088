// RUN: opt --expand-to-core --simplify
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @clear(%m: memref<?x4xf32, strided<[?, 1], offset: ?>>, %i: index)
        workgroup(%tile: memref<2x8xf32, #gpu.address_space<workgroup>>) kernel {
      %x = memref.load %tile[%i, %i] : memref<2x8xf32, #gpu.address_space<workgroup>>
      memref.store %x, %m[%i, %i] : memref<?x4xf32, strided<[?, 1], offset: ?>>
      gpu.return
    }
  }

  func.func @launch(%m: memref<?x4xf32, strided<[?, 1], offset: ?>>, %n: index, %other: memref<3xf32>, %pick: i1) -> memref<?xf32> {
    gpu.launch_func @kernels::@clear blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%m : memref<?x4xf32, strided<[?, 1], offset: ?>>, %n : index)
    %fresh = memref.alloc(%n) : memref<?xf32>
    %given = memref.cast %other : memref<3xf32> to memref<?xf32>
    cf.cond_br %pick, ^done(%fresh : memref<?xf32>), ^done(%given : memref<?xf32>)
  ^done(%result: memref<?xf32>):
    return %result : memref<?xf32>
  }
}
