// RUN: ! run --O0
// RUN: ! run
// RUN: ! run --threads 1
// Iteration 70 fails the second lookup and 71 the first, in one strip of lanes. The earlier iteration is reported.
func.func private @look_up(%keys: memref<?xi32>, %inner: memref<?xi32>, %outer: memref<?xi32>) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %size = memref.dim %keys, %c0 : memref<?xi32>
  affine.for %i = 0 to %size {
    %key = affine.load %keys[%i] : memref<?xi32>
    %first = arith.index_cast %key : i32 to index
    %link = memref.load %inner[%first] : memref<?xi32>
    %second = arith.index_cast %link : i32 to index
    %found = memref.load %outer[%second] : memref<?xi32>
    %square = arith.muli %found, %found : i32
    %cube = arith.muli %square, %found : i32
    %share = arith.sitofp %cube : i32 to f32
    %root = math.sqrt %share : f32
    %rounded = arith.fptosi %root : f32 to i32
    affine.store %rounded, %keys[%i] : memref<?xi32>
  }
  return
}

func.func private @counting(%size: index) -> memref<?xi32> {
  %numbers = memref.alloc(%size) : memref<?xi32>
  affine.for %i = 0 to %size {
    %number = arith.index_cast %i : index to i32
    affine.store %number, %numbers[%i] : memref<?xi32>
  }
  return %numbers : memref<?xi32>
}

func.func @main() {
  %c70 = arith.constant 70 : index
  %c71 = arith.constant 71 : index
  %c5000 = arith.constant 5000 : index
  %keys = call @counting(%c5000) : (index) -> memref<?xi32>
  %inner = call @counting(%c71) : (index) -> memref<?xi32>
  %outer = call @counting(%c70) : (index) -> memref<?xi32>
  call @look_up(%keys, %inner, %outer) : (memref<?xi32>, memref<?xi32>, memref<?xi32>) -> ()
  return
}
