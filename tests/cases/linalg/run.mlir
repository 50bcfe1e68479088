// RUN: run --device interpreter
// RUN: run --O0
// RUN: run
// RUN: opt --one-shot-bufferize | run --device interpreter
func.func private @show(%t: tensor<2x2xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %t[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  return
}

func.func @main() {
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %bytes = arith.constant dense<[[1, -1], [0, 2], [-3, 1]]> : tensor<3x2xi8>
  %ones = arith.constant dense<1.0> : tensor<2x2xf32>
  %empty = tensor.empty() : tensor<2x2xf32>

  // 1 + a * bytes, with the bytes signed and then unsigned
  %signed = linalg.matmul ins(%a, %bytes : tensor<2x3xf32>, tensor<3x2xi8>) outs(%ones : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%signed) : (tensor<2x2xf32>) -> ()
  %unsigned = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %bytes : tensor<2x3xf32>, tensor<3x2xi8>) outs(%ones : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%unsigned) : (tensor<2x2xf32>) -> ()

  // The output is also the input, which is read at other places.
  %turned = linalg.transpose ins(%signed : tensor<2x2xf32>) outs(%signed : tensor<2x2xf32>) permutation = [1, 0]
  call @show(%turned) : (tensor<2x2xf32>) -> ()

  %window = arith.constant dense<[[10.0, 1.0]]> : tensor<1x2xf32>
  %convolved = linalg.conv_2d ins(%a, %window : tensor<2x3xf32>, tensor<1x2xf32>) outs(%ones : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%convolved) : (tensor<2x2xf32>) -> ()

  %row = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%a : tensor<2x3xf32>) outs(%row : tensor<2xf32>) dimensions = [1]
  %repeated = linalg.broadcast ins(%sums : tensor<2xf32>) outs(%empty : tensor<2x2xf32>) dimensions = [0]
  call @show(%repeated) : (tensor<2x2xf32>) -> ()

  %logits = arith.constant dense<[[0.0, 0.0], [1000.0, 1001.0]]> : tensor<2x2xf32>
  %shares = linalg.softmax dimension(1) ins(%logits : tensor<2x2xf32>) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%shares) : (tensor<2x2xf32>) -> ()

  // The second tile of columns is ( 3, pad ), ( 6, pad ).
  %pad = arith.constant -1.0 : f32
  %tiles = tensor.empty() : tensor<2x2x2xf32>
  %packed = linalg.pack %a padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
      into %tiles : tensor<2x3xf32> -> tensor<2x2x2xf32>
  %second = tensor.extract_slice %packed[1, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<2x2x2xf32> to tensor<2x2xf32>
  call @show(%second) : (tensor<2x2xf32>) -> ()

  %cells = memref.alloc() : memref<2x2xf32>
  linalg.fill ins(%pad : f32) outs(%cells : memref<2x2xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%cells : memref<2x2xf32>) {
  ^bb0(%old: f32):
    %j = linalg.index 1 : index
    %bits = arith.index_cast %j : index to i32
    %number = arith.sitofp %bits : i32 to f32
    %new = arith.addf %old, %number : f32
    linalg.yield %new : f32
  }
  %stored = bufferization.to_tensor %cells restrict : memref<2x2xf32> to tensor<2x2xf32>
  call @show(%stored) : (tensor<2x2xf32>) -> ()
  return
}
