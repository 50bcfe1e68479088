// RUN: run --O0
// RUN: run
// RUN: run --device interpreter
memref.global "private" constant @numbers : memref<3x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]>

!any = memref<?x?xi32, strided<[?, ?], offset: ?>>

func.func private @show(%m: !any) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %m, %c0 : !any
  %cols = memref.dim %m, %c1 : !any
  scf.for %i = %c0 to %rows step %c1 {
    vector.print punctuation <open>
    scf.for %j = %c0 to %cols step %c1 {
      %x = memref.load %m[%i, %j] : !any
      vector.print %x : i32 punctuation <comma>
    }
    vector.print punctuation <close>
  }
  vector.print punctuation <newline>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %back = arith.constant -1 : index
  %m = memref.get_global @numbers : memref<3x4xi32>
  %whole = memref.cast %m : memref<3x4xi32> to !any

  %corner = memref.subview %whole[%c1, %c0] [%c2, %c2] [%c1, %c2] : !any to !any
  call @show(%corner) : (!any) -> ()
  %mirrored = memref.subview %whole[%c2, 3] [%c2, %c4] [%back, %back] : !any to !any
  call @show(%mirrored) : (!any) -> ()
  %turned = memref.transpose %corner (i, j) -> (j, i) : !any to !any
  call @show(%turned) : (!any) -> ()

  // A view of a view may reach all of the allocation again.
  %again = memref.reinterpret_cast %corner to offset: [%c4], sizes: [%c2, %c4], strides: [%c4, %c1] : !any to !any
  call @show(%again) : (!any) -> ()

  %flat = memref.collapse_shape %again [[0, 1]] : !any into memref<?xi32, strided<[?], offset: ?>>
  %pairs = memref.expand_shape %flat [[0, 1]] output_shape [%c4, %c2] : memref<?xi32, strided<[?], offset: ?>> into !any
  call @show(%pairs) : (!any) -> ()

  %sizes = memref.alloca() : memref<2xindex>
  %c6 = arith.constant 6 : index
  memref.store %c2, %sizes[%c0] : memref<2xindex>
  memref.store %c6, %sizes[%c1] : memref<2xindex>
  %reshaped = memref.reshape %m(%sizes) : (memref<3x4xi32>, memref<2xindex>) -> memref<?x?xi32>
  %wide = memref.cast %reshaped : memref<?x?xi32> to !any
  call @show(%wide) : (!any) -> ()

  %bytes = memref.alloc() : memref<20xi8>
  %words = memref.view %bytes[%c4][%c2, %c2] : memref<20xi8> to memref<?x?xi32>
  memref.copy %turned, %words : !any to memref<?x?xi32>
  %first = memref.load %bytes[%c4] : memref<20xi8>
  vector.print %first : i8
  %copied = memref.cast %words : memref<?x?xi32> to !any
  %is_first = arith.cmpi eq, %c0, %c1 : index
  %chosen = arith.select %is_first, %whole, %copied : !any
  call @show(%chosen) : (!any) -> ()
  return
}
