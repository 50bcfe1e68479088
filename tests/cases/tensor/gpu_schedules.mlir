// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// Each schedule of a GPU, at sizes that leave partial tiles and workgroups.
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

func.func private @product(%m: index, %n: index, %k: index) {
  %a = call @numbers(%m, %k) : (index, index) -> tensor<?x?xi32>
  %b = call @numbers(%k, %n) : (index, index) -> tensor<?x?xi32>
  %c = call @numbers(%m, %n) : (index, index) -> tensor<?x?xi32>
  %d = linalg.matmul ins(%a, %b : tensor<?x?xi32>, tensor<?x?xi32>) outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  call @print_checksum(%d) : (tensor<?x?xi32>) -> ()
  return
}

func.func private @convolution(%image: tensor<?x?xi32>, %filters: tensor<?x?xi32>) {
  %flat_image = tensor.cast %image : tensor<?x?xi32> to tensor<6x63xi32>
  %flat_filters = tensor.cast %filters : tensor<?x?xi32> to tensor<5x18xi32>
  %x = tensor.expand_shape %flat_image [[0, 1], [2, 3]] output_shape [2, 3, 7, 9] : tensor<6x63xi32> into tensor<2x3x7x9xi32>
  %w = tensor.expand_shape %flat_filters [[0], [1, 2, 3]] output_shape [5, 3, 2, 3] : tensor<5x18xi32> into tensor<5x3x2x3xi32>
  %ones = arith.constant dense<1> : tensor<2x5x6x7xi32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<2x3x7x9xi32>, tensor<5x3x2x3xi32>)
      outs(%ones : tensor<2x5x6x7xi32>) -> tensor<2x5x6x7xi32>
  %flat = tensor.collapse_shape %y [[0, 1], [2, 3]] : tensor<2x5x6x7xi32> into tensor<10x42xi32>
  %any = tensor.cast %flat : tensor<10x42xi32> to tensor<?x?xi32>
  call @print_checksum(%any) : (tensor<?x?xi32>) -> ()
  return
}

// Along rows in one launch, and along columns in two.
func.func private @sums(%all: tensor<?x?xi32>) {
  %x = tensor.cast %all : tensor<?x?xi32> to tensor<301x70xi32>
  %least = arith.constant dense<-100> : tensor<301xi32>
  %twos = arith.constant dense<2> : tensor<70xi32>
  %rows = linalg.reduce { arith.maxsi } ins(%x : tensor<301x70xi32>) outs(%least : tensor<301xi32>) dimensions = [1]
  %columns = linalg.reduce { arith.addi } ins(%x : tensor<301x70xi32>) outs(%twos : tensor<70xi32>) dimensions = [0]
  %both = tensor.concat dim(0) %rows, %columns : (tensor<301xi32>, tensor<70xi32>) -> tensor<371xi32>
  %square = tensor.expand_shape %both [[0, 1]] output_shape [7, 53] : tensor<371xi32> into tensor<7x53xi32>
  %any = tensor.cast %square : tensor<7x53xi32> to tensor<?x?xi32>
  call @print_checksum(%any) : (tensor<?x?xi32>) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %c18 = arith.constant 18 : index
  %c63 = arith.constant 63 : index
  %c70 = arith.constant 70 : index
  %c301 = arith.constant 301 : index
  call @product(%c70, %c5, %c18) : (index, index, index) -> ()
  call @product(%c6, %c5, %c0) : (index, index, index) -> ()
  call @product(%c0, %c5, %c6) : (index, index, index) -> ()
  %image = call @numbers(%c6, %c63) : (index, index) -> tensor<?x?xi32>
  %filters = call @numbers(%c5, %c18) : (index, index) -> tensor<?x?xi32>
  call @convolution(%image, %filters) : (tensor<?x?xi32>, tensor<?x?xi32>) -> ()
  %table = call @numbers(%c301, %c70) : (index, index) -> tensor<?x?xi32>
  call @sums(%table) : (tensor<?x?xi32>) -> ()
  return
}
