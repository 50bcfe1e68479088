// RUN: compile --emit mlir

// Only %aligned and %out are stored as vectors. The run in %shifted starts anywhere, and a store splits the one in %changed.
gpu.module @kernels {
  gpu.func @sum(%aligned: memref<256xf32>, %shifted: memref<256xf32>, %changed: memref<4xf32>, %out: memref<256xf32>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %thread = gpu.thread_id x
    %first = arith.muli %thread, %c4 : index
    %a = vector.load %aligned[%first] : memref<256xf32>, vector<4xf32>
    %b = vector.load %shifted[%thread] : memref<256xf32>, vector<4xf32>
    %low = vector.load %changed[%c0] : memref<4xf32>, vector<2xf32>
    vector.store %a, %changed[%c0] : memref<4xf32>, vector<4xf32>
    %high = vector.load %changed[%c2] : memref<4xf32>, vector<2xf32>
    %c = vector.shuffle %low, %high [0, 1, 2, 3] : vector<2xf32>, vector<2xf32>
    %sum = arith.addf %b, %c : vector<4xf32>
    vector.store %sum, %out[%first] : memref<256xf32>, vector<4xf32>
    gpu.return
  }
}
