// A tensor keeps its elements, whatever later ops make of it.
// RUN: run --device interpreter
// RUN: run --O0
// RUN: run
// RUN: opt --one-shot-bufferize | run --device interpreter
func.func private @show(%t: tensor<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %outside = arith.constant -1 : i32
  %v = vector.transfer_read %t[%c0, %c0], %outside : tensor<?x?xi32>, vector<3x5xi32>
  vector.print %v : vector<3x5xi32>
  return
}

func.func private @changed(%t: tensor<?x?xi32>, %x: i32) -> tensor<?x?xi32> {
  %c1 = arith.constant 1 : index
  %r = tensor.insert %x into %t[%c1, %c1] : tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %x = arith.constant 99 : i32
  %t = tensor.generate %c2, %c4 {
  ^bb0(%i: index, %j: index):
    %row = arith.muli %i, %c4 : index
    %position = arith.addi %row, %j : index
    %number = arith.index_cast %position : index to i32
    tensor.yield %number : i32
  } : tensor<?x?xi32>
  %changed = call @changed(%t, %x) : (tensor<?x?xi32>, i32) -> tensor<?x?xi32>
  call @show(%changed) : (tensor<?x?xi32>) -> ()
  call @show(%t) : (tensor<?x?xi32>) -> ()

  // The slice overlaps its new place.
  %left = tensor.extract_slice %t[0, 0] [%c2, %c3] [1, 1] : tensor<?x?xi32> to tensor<?x?xi32>
  %shifted = tensor.insert_slice %left into %t[0, 1] [%c2, %c3] [1, 1] : tensor<?x?xi32> into tensor<?x?xi32>
  call @show(%shifted) : (tensor<?x?xi32>) -> ()

  %odd = tensor.extract_slice %t[0, 1] [%c2, %c2] [1, 2] : tensor<?x?xi32> to tensor<?x?xi32>
  %padded = tensor.pad %odd low[1, 0] high[0, %c1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : i32
  } : tensor<?x?xi32> to tensor<?x?xi32>
  call @show(%padded) : (tensor<?x?xi32>) -> ()
  %joined = tensor.concat dim(1) %odd, %left : (tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  call @show(%joined) : (tensor<?x?xi32>) -> ()

  %flat = tensor.collapse_shape %left [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %tall = tensor.expand_shape %flat [[0, 1]] output_shape [%c3, %c2] : tensor<?xi32> into tensor<?x?xi32>
  call @show(%tall) : (tensor<?x?xi32>) -> ()

  // Two steps of Fibonacci's rule, on each element.
  %older, %newer = scf.for %step = %c0 to %c2 step %c1 iter_args(%a = %t, %b = %t) -> (tensor<?x?xi32>, tensor<?x?xi32>) {
    %sum = arith.addi %a, %b : tensor<?x?xi32>
    scf.yield %b, %sum : tensor<?x?xi32>, tensor<?x?xi32>
  }
  call @show(%newer) : (tensor<?x?xi32>) -> ()

  // Each trip copies the other row of the tensor as it was before the loop.
  %swapped = scf.forall (%i) in (2) shared_outs(%out = %t) -> (tensor<?x?xi32>) {
    %other = arith.subi %c1, %i : index
    %row = tensor.extract_slice %t[%other, 0] [1, 4] [1, 1] : tensor<?x?xi32> to tensor<4xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %out[%i, 0] [1, 4] [1, 1] : tensor<4xi32> into tensor<?x?xi32>
    }
  }
  call @show(%swapped) : (tensor<?x?xi32>) -> ()
  call @show(%t) : (tensor<?x?xi32>) -> ()
  return
}
