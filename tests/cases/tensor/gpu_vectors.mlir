// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// RUN: opt --one-shot-bufferize --linalg-generate-gpu-code | run --device interpreter
// REQUIRES: vulkan

// Each schedule of a GPU, at sizes that come in whole vectors but not in whole tiles.
#rows = affine_map<(i, j) -> (i, j)>

func.func private @numbers(%rows: index, %columns: index) -> tensor<?x?xi32> {
  %numbers = tensor.generate %rows, %columns {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11 - 4)>(%i, %j)
    %word = arith.index_cast %number : index to i32
    tensor.yield %word : i32
  } : tensor<?x?xi32>
  return %numbers : tensor<?x?xi32>
}

// One long reduction, with a weight for each position.
func.func private @print_checksum(%all: tensor<?x?xi32>) {
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.generic {indexing_maps = [#rows, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
      ins(%all : tensor<?x?xi32>) outs(%zero : tensor<i32>) {
  ^bb0(%element: i32, %so_far: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %weight = affine.apply affine_map<(i, j) -> (i * 31 + j * 17 + 1)>(%i, %j)
    %word = arith.index_cast %weight : index to i32
    %term = arith.muli %element, %word : i32
    %next = arith.addi %so_far, %term : i32
    linalg.yield %next : i32
  } -> tensor<i32>
  %checksum = tensor.extract %sum[] : tensor<i32>
  vector.print %checksum : i32
  return
}

func.func @main() {
  %c36 = arith.constant 36 : index
  %c44 = arith.constant 44 : index
  %c300 = arith.constant 300 : index
  %a_any = call @numbers(%c36, %c44) : (index, index) -> tensor<?x?xi32>
  %a = tensor.cast %a_any : tensor<?x?xi32> to tensor<36x44xi32>
  %b_any = call @numbers(%c44, %c36) : (index, index) -> tensor<?x?xi32>
  %b = tensor.cast %b_any : tensor<?x?xi32> to tensor<44x36xi32>
  %table_any = call @numbers(%c300, %c44) : (index, index) -> tensor<?x?xi32>
  %table = tensor.cast %table_any : tensor<?x?xi32> to tensor<300x44xi32>

  %empty = tensor.empty() : tensor<36x44xi32>
  %turned = linalg.transpose ins(%b : tensor<44x36xi32>) outs(%empty : tensor<36x44xi32>) permutation = [1, 0]
  %turned_any = tensor.cast %turned : tensor<36x44xi32> to tensor<?x?xi32>
  call @print_checksum(%turned_any) : (tensor<?x?xi32>) -> ()

  %sum = linalg.add ins(%turned, %a : tensor<36x44xi32>, tensor<36x44xi32>) outs(%turned : tensor<36x44xi32>) -> tensor<36x44xi32>
  %sum_any = tensor.cast %sum : tensor<36x44xi32> to tensor<?x?xi32>
  call @print_checksum(%sum_any) : (tensor<?x?xi32>) -> ()

  %ones = arith.constant dense<1> : tensor<300x36xi32>
  %product = linalg.matmul ins(%table, %b : tensor<300x44xi32>, tensor<44x36xi32>)
      outs(%ones : tensor<300x36xi32>) -> tensor<300x36xi32>
  %product_any = tensor.cast %product : tensor<300x36xi32> to tensor<?x?xi32>
  call @print_checksum(%product_any) : (tensor<?x?xi32>) -> ()

  %twos = arith.constant dense<2> : tensor<300xi32>
  %threes = arith.constant dense<3> : tensor<44xi32>
  %rows = linalg.reduce { arith.addi } ins(%table : tensor<300x44xi32>) outs(%twos : tensor<300xi32>) dimensions = [1]
  %columns = linalg.reduce { arith.addi } ins(%table : tensor<300x44xi32>) outs(%threes : tensor<44xi32>) dimensions = [0]
  %both = tensor.concat dim(0) %rows, %columns : (tensor<300xi32>, tensor<44xi32>) -> tensor<344xi32>
  %sums = tensor.expand_shape %both [[0, 1]] output_shape [8, 43] : tensor<344xi32> into tensor<8x43xi32>
  %sums_any = tensor.cast %sums : tensor<8x43xi32> to tensor<?x?xi32>
  call @print_checksum(%sums_any) : (tensor<?x?xi32>) -> ()
  return
}
