// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
func.func @spelt_out(%a: tensor<4x?xf32>, %row: tensor<4xf32>) -> tensor<4xf32> {
  %sum = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                         iterator_types = ["parallel", "reduction"], doc = "row sums"}
      ins(%a : tensor<4x?xf32>) outs(%row : tensor<4xf32>) attrs = {note} {
  ^bb0(%x: f32, %so_far: f32):
    %j = linalg.index 1 : index
    %next = arith.addf %x, %so_far : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %sum : tensor<4xf32>
}

func.func @shorthands(%a: tensor<4x4xf32>, %row: tensor<4xf32>, %m: memref<4xi32>) {
  %sum = linalg.map { arith.addf {fastmath = #arith.fastmath<fast>} } ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>)
  linalg.map ins(%m : memref<4xi32>) outs(%m : memref<4xi32>) (%x: i32, %old: i32) {
    %twice = arith.addi %x, %x : i32
    linalg.yield %twice : i32
  }
  %greatest = linalg.reduce { arith.maximumf } ins(%a : tensor<4x4xf32>) outs(%row : tensor<4xf32>) dimensions = [1]
  %turned = linalg.transpose ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) permutation = [1, 0]
  %repeated = linalg.broadcast ins(%row : tensor<4xf32>) outs(%a : tensor<4x4xf32>) dimensions = [0]
  return
}

func.func @named(%a: tensor<4x4xf32>, %bytes: tensor<4x4xi8>, %x: f32, %image: memref<1x9x2xf32>, %w: memref<3xf32>, %o: memref<1x4x2xf32>) {
  %filled = linalg.fill ins(%x : f32) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %product = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%filled : tensor<4x4xf32>) -> tensor<4x4xf32>
  %transposed = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      {cast = #linalg.type_fn<cast_unsigned>}
      ins(%bytes, %a : tensor<4x4xi8>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %inverse = linalg.elementwise kind=#linalg.elementwise_kind<reciprocal> ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  linalg.pooling_nwc_max {strides = dense<2> : tensor<1xi64>} ins(%image, %w : memref<1x9x2xf32>, memref<3xf32>) outs(%o : memref<1x4x2xf32>)
  return
}

func.func @whole(%a: tensor<5x4xf32>, %tiles: tensor<4x?x?xf32>, %x: f32, %n: index) {
  %shares = linalg.softmax dimension(1) ins(%a : tensor<5x4xf32>) outs(%a : tensor<5x4xf32>) -> tensor<5x4xf32>
  %packed = linalg.pack %a padding_value(%x : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [%n]
      into %tiles : tensor<5x4xf32> -> tensor<4x?x?xf32>
  %plain = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [%n]
      into %a : tensor<4x?x?xf32> -> tensor<5x4xf32>
  return
}
