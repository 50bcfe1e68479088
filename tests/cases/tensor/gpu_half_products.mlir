// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// RUN: opt --linalg-fuse-elementwise-ops=keep-f16 --one-shot-bufferize --linalg-generate-gpu-code=matrices=16x8x16/32 | run --device interpreter
// REQUIRES: vulkan

// Products of f16, which go through subgroup matrices where a device has them. No size is a whole number of those.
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

func.func private @halves(%rows: index, %columns: index) -> tensor<?x?xf16> {
  %numbers = call @numbers(%rows, %columns) : (index, index) -> tensor<?x?xi32>
  %halves = arith.sitofp %numbers : tensor<?x?xi32> to tensor<?x?xf16>
  return %halves : tensor<?x?xf16>
}

// Static sizes, factors that are fetched as vectors, and sums of f32.
func.func private @widening(%left: tensor<?x?xf16>, %right: tensor<?x?xf16>) {
  %a = tensor.cast %left : tensor<?x?xf16> to tensor<36x44xf16>
  %b = tensor.cast %right : tensor<?x?xf16> to tensor<44x20xf16>
  %ones = arith.constant dense<1.0> : tensor<36x20xf32>
  %c = linalg.matmul ins(%a, %b : tensor<36x44xf16>, tensor<44x20xf16>) outs(%ones : tensor<36x20xf32>) -> tensor<36x20xf32>
  %words = arith.fptosi %c : tensor<36x20xf32> to tensor<36x20xi32>
  %words_any = tensor.cast %words : tensor<36x20xi32> to tensor<?x?xi32>
  call @print_checksum(%words_any) : (tensor<?x?xi32>) -> ()
  return
}

// Both factors lie the other way round, and the sums are f16.
func.func private @transposed(%left: tensor<?x?xf16>, %right: tensor<?x?xf16>, %addend: tensor<?x?xf16>) {
  %a = tensor.cast %left : tensor<?x?xf16> to tensor<?x19xf16>
  %b = tensor.cast %right : tensor<?x?xf16> to tensor<17x?xf16>
  %start = tensor.cast %addend : tensor<?x?xf16> to tensor<19x17xf16>
  %c = linalg.matmul
      indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : tensor<?x19xf16>, tensor<17x?xf16>) outs(%start : tensor<19x17xf16>) -> tensor<19x17xf16>
  %words = arith.fptosi %c : tensor<19x17xf16> to tensor<19x17xi32>
  %words_any = tensor.cast %words : tensor<19x17xi32> to tensor<?x?xi32>
  call @print_checksum(%words_any) : (tensor<?x?xi32>) -> ()
  return
}

func.func @main() {
  %c17 = arith.constant 17 : index
  %c19 = arith.constant 19 : index
  %c20 = arith.constant 20 : index
  %c36 = arith.constant 36 : index
  %c44 = arith.constant 44 : index
  %a = call @halves(%c36, %c44) : (index, index) -> tensor<?x?xf16>
  %b = call @halves(%c44, %c20) : (index, index) -> tensor<?x?xf16>
  call @widening(%a, %b) : (tensor<?x?xf16>, tensor<?x?xf16>) -> ()
  %left = call @halves(%c36, %c19) : (index, index) -> tensor<?x?xf16>
  %right = call @halves(%c17, %c36) : (index, index) -> tensor<?x?xf16>
  %addend = call @halves(%c19, %c17) : (index, index) -> tensor<?x?xf16>
  call @transposed(%left, %right, %addend) : (tensor<?x?xf16>, tensor<?x?xf16>, tensor<?x?xf16>) -> ()
  return
}
