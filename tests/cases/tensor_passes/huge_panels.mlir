// Views that repeat one element can be so large that the size of their packed copy overflows.
// RUN: ! run --timeout 60

!any = memref<?x?xf32, strided<[?, ?]>>
memref.global @depth : memref<index> = dense<0x100000000000000>
func.func @main() {
  %c0 = arith.constant 0 : index
  %depth = memref.get_global @depth : memref<index>
  %huge = memref.load %depth[] : memref<index>
  %wide = arith.constant 256 : index
  %one = memref.alloc() : memref<1xf32>
  %a = memref.reinterpret_cast %one to offset: [0], sizes: [%wide, %huge], strides: [%c0, %c0] : memref<1xf32> to !any
  %b = memref.reinterpret_cast %one to offset: [0], sizes: [%huge, %wide], strides: [%c0, %c0] : memref<1xf32> to !any
  %c = memref.alloc(%wide, %wide) : memref<?x?xf32>
  linalg.matmul ins(%a, %b : !any, !any) outs(%c : memref<?x?xf32>)
  return
}
