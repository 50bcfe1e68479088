// RUN: opt --add-shape-checks --canonicalize --cse

func.func @product(%a: tensor<?x?xf32>, %x: tensor<?xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xf32>, tensor<?xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
