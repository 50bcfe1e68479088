// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
func.func @creation(%n: index, %x: f32, %row: tensor<?x3xf32>) {
  %empty = tensor.empty(%n) : tensor<?x4xf32>
  %splat = tensor.splat %x[%n] : tensor<?xf32>
  %pair = tensor.from_elements %x, %x : tensor<1x2xf32>
  %counted = tensor.generate %n {
  ^bb0(%i: index, %j: index):
    tensor.yield %i : index
  } : tensor<?x2xindex>
  %padded = tensor.pad %row nofold low[0, %n] high[2, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x3xf32> to tensor<?x?xf32>
  %joined = tensor.concat dim(1) %row, %empty : (tensor<?x3xf32>, tensor<?x4xf32>) -> tensor<?x7xf32>
  return
}

func.func @parts(%t: tensor<4x?x8xf32>, %i: index, %rows: tensor<5x1xi32>) {
  %x = tensor.extract %t[%i, %i, %i] : tensor<4x?x8xf32>
  %changed = tensor.insert %x into %t[%i, %i, %i] : tensor<4x?x8xf32>
  %part = tensor.extract_slice %t[%i, 0, 1] [1, %i, 4] [1, 1, 2] : tensor<4x?x8xf32> to tensor<?x4xf32>
  %whole = tensor.insert_slice %part into %t[0, 0, 0] [1, %i, 4] [1, %i, 1] : tensor<?x4xf32> into tensor<4x?x8xf32>
  %picked = tensor.gather %t[%rows] gather_dims([2]) : (tensor<4x?x8xf32>, tensor<5x1xi32>) -> tensor<5x4x?xf32>
  %put = tensor.scatter %picked into %t[%rows] scatter_dims([2]) unique
    : (tensor<5x4x?xf32>, tensor<4x?x8xf32>, tensor<5x1xi32>) -> tensor<4x?x8xf32>
  %tiled = scf.forall (%k) in (4) shared_outs(%out = %t) -> (tensor<4x?x8xf32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%k, 0, 0] [1, %i, 4] [1, 1, 1] : tensor<?x4xf32> into tensor<4x?x8xf32>
    }
  }
  return
}

func.func @shapes(%t: tensor<?x6xf32>, %n: index, %list: tensor<3xi64>) {
  %size = tensor.dim %t, %n : tensor<?x6xf32>
  %any = tensor.cast %t : tensor<?x6xf32> to tensor<*xf32>
  %rank = tensor.rank %any : tensor<*xf32>
  %bits = tensor.bitcast %t : tensor<?x6xf32> to tensor<?x6xui32>
  %split = tensor.expand_shape %t [[0], [1, 2]] output_shape [%n, 2, 3] : tensor<?x6xf32> into tensor<?x2x3xf32>
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<?x6xf32> into tensor<?xf32>
  %listed = tensor.reshape %t(%list) : (tensor<?x6xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
  return
}

func.func @buffers(%m: memref<?xf32>, %n: index, %owned: i1) {
  %t = bufferization.to_tensor %m restrict writable : memref<?xf32> to tensor<?xf32>
  %new = bufferization.alloc_tensor(%n) : tensor<?xf32>
  %copy = bufferization.alloc_tensor() copy(%t) size_hint=%n {memory_space = 1} : tensor<?xf32>
  %filled = bufferization.materialize_in_destination %t in %new : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  bufferization.materialize_in_destination %copy in writable %m : (tensor<?xf32>, memref<?xf32>) -> ()
  %back = bufferization.to_buffer %filled read_only : tensor<?xf32> to memref<?xf32>
  %clone = bufferization.clone %back : memref<?xf32> to memref<?xf32>
  %kept = bufferization.dealloc (%clone : memref<?xf32>) if (%owned) retain (%m : memref<?xf32>)
  bufferization.dealloc_tensor %copy : tensor<?xf32>
  return
}
