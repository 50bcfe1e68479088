// RUN: ! run --device cpu
// RUN: ! run --device spirv-cpu
// RUN: ! run --device vulkan
// REQUIRES: vulkan

// The declared grid proves the store safe, so no device may run a larger one.
module attributes {gpu.container_module} {
  memref.global "private" @groups : memref<index> = dense<5000>

  gpu.module @kernels {
    gpu.func @mark(%cells: memref<2xindex>) kernel attributes {known_grid_size = array<i32: 2, 1, 1>} {
      %group = gpu.block_id x
      memref.store %group, %cells[%group] : memref<2xindex>
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %cell = memref.get_global @groups : memref<index>
    %groups = memref.load %cell[] : memref<index>
    %cells = memref.alloc() : memref<2xindex>
    gpu.launch_func @kernels::@mark blocks in (%groups, %c1, %c1) threads in (%c1, %c1, %c1) args(%cells : memref<2xindex>)
    return
  }
}
