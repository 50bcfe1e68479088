// RUN: compile -o /dev/null --reflect - --checked

gpu.module @kernels {
  gpu.func @"say \22hi\22"(%rows: memref<?x4xvector<3xf32>, strided<[?, 1]>>, %at: index, %byte: i8) kernel
      attributes {known_block_size = array<i32: 8, 2, 1>} {
    %c0 = arith.constant 0 : index
    %row = memref.load %rows[%at, %c0] : memref<?x4xvector<3xf32>, strided<[?, 1]>>
    %first = vector.extract %row[0] : f32 from vector<3xf32>
    gpu.printf "\22%f\22 %d\n", %first, %byte : f32, i8
    gpu.return
  }
}
