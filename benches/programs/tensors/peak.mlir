// How near a GPU's peak the generated kernels come. Each entry point repeats one op, on buffers far beyond any cache:
//
//   spirula run benches/programs/tensors/peak.mlir --device vulkan --time -e product
//
// Divide the work that its comment gives by kernel-seconds.

func.func private @numbers_4096() -> tensor<4096x4096xf32> {
  %numbers = tensor.generate {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11 - 5)>(%i, %j)
    %word = arith.index_cast %number : index to i32
    %real = arith.sitofp %word : i32 to f32
    tensor.yield %real : f32
  } : tensor<4096x4096xf32>
  return %numbers : tensor<4096x4096xf32>
}

func.func private @numbers_16384() -> tensor<16384x16384xf32> {
  %numbers = tensor.generate {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11 - 5)>(%i, %j)
    %word = arith.index_cast %number : index to i32
    %real = arith.sitofp %word : i32 to f32
    tensor.yield %real : f32
  } : tensor<16384x16384xf32>
  return %numbers : tensor<16384x16384xf32>
}

// 27.49 TFLOP.
func.func @product() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 200 : index
  %a = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %b = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %start = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<4096x4096xf32> {
    %next = linalg.matmul ins(%a, %b : tensor<4096x4096xf32>, tensor<4096x4096xf32>)
        outs(%x : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
    scf.yield %next : tensor<4096x4096xf32>
  }
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%last : tensor<4096x4096xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  %result = tensor.extract %sum[] : tensor<f32>
  vector.print %result : f32
  return
}

// 27.49 TFLOP, with factors of f16 and sums of f32.
func.func @half_product() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 200 : index
  %wide_a = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %wide_b = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %a = arith.truncf %wide_a : tensor<4096x4096xf32> to tensor<4096x4096xf16>
  %b = arith.truncf %wide_b : tensor<4096x4096xf32> to tensor<4096x4096xf16>
  %start = call @numbers_4096() : () -> tensor<4096x4096xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<4096x4096xf32> {
    %next = linalg.matmul ins(%a, %b : tensor<4096x4096xf16>, tensor<4096x4096xf16>)
        outs(%x : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
    scf.yield %next : tensor<4096x4096xf32>
  }
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%last : tensor<4096x4096xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  %result = tensor.extract %sum[] : tensor<f32>
  vector.print %result : f32
  return
}

// 1,611 GB.
func.func @add() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 500 : index
  %a = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %start = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<16384x16384xf32> {
    %next = linalg.add ins(%x, %a : tensor<16384x16384xf32>, tensor<16384x16384xf32>)
        outs(%x : tensor<16384x16384xf32>) -> tensor<16384x16384xf32>
    scf.yield %next : tensor<16384x16384xf32>
  }
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%last : tensor<16384x16384xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  %result = tensor.extract %sum[] : tensor<f32>
  vector.print %result : f32
  return
}

// 1,074 GB.
func.func @transpose() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 500 : index
  %a = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %start = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<16384x16384xf32> {
    %next = linalg.transpose ins(%a : tensor<16384x16384xf32>) outs(%x : tensor<16384x16384xf32>) permutation = [1, 0]
    scf.yield %next : tensor<16384x16384xf32>
  }
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%last : tensor<16384x16384xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  %result = tensor.extract %sum[] : tensor<f32>
  vector.print %result : f32
  return
}

// 1,074 GB.
func.func @sum_rows() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 1000 : index
  %a = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %start = arith.constant dense<0.0> : tensor<16384xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<16384xf32> {
    %next = linalg.reduce { arith.addf } ins(%a : tensor<16384x16384xf32>) outs(%x : tensor<16384xf32>) dimensions = [1]
    scf.yield %next : tensor<16384xf32>
  }
  %result = tensor.extract %last[%c0] : tensor<16384xf32>
  vector.print %result : f32
  return
}

// 1,074 GB.
func.func @sum_columns() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 1000 : index
  %a = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %start = arith.constant dense<0.0> : tensor<16384xf32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<16384xf32> {
    %next = linalg.reduce { arith.addf } ins(%a : tensor<16384x16384xf32>) outs(%x : tensor<16384xf32>) dimensions = [0]
    scf.yield %next : tensor<16384xf32>
  }
  %result = tensor.extract %last[%c0] : tensor<16384xf32>
  vector.print %result : f32
  return
}

// 1,074 GB.
func.func @sum_all() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %repeats = arith.constant 1000 : index
  %a = call @numbers_16384() : () -> tensor<16384x16384xf32>
  %start = arith.constant dense<0.0> : tensor<f32>
  %last = scf.for %repeat = %c0 to %repeats step %c1 iter_args(%x = %start) -> tensor<f32> {
    %next = linalg.reduce { arith.addf } ins(%a : tensor<16384x16384xf32>) outs(%x : tensor<f32>) dimensions = [0, 1]
    scf.yield %next : tensor<f32>
  }
  %result = tensor.extract %last[] : tensor<f32>
  vector.print %result : f32
  return
}
