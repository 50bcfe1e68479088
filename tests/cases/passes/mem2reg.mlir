// RUN: opt --mem2reg=max-elements=2

func.func private @escape(memref<i32>)

func.func @regions(%n: index, %c: i1, %x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pair = memref.alloca() : memref<2xi32>
  memref.store %x, %pair[%c0] : memref<2xi32>
  scf.for %i = %c0 to %n step %c1 {
    %old = memref.load %pair[%c0] : memref<2xi32>
    memref.store %old, %pair[%c1] : memref<2xi32>
    scf.if %c {
      %new = arith.muli %old, %x : i32
      memref.store %new, %pair[%c0] : memref<2xi32>
    }
  }
  scf.while : () -> () {
    %now = memref.load %pair[%c0] : memref<2xi32>
    %is_small = arith.cmpi slt, %now, %x : i32
    scf.condition(%is_small)
  } do {
    %now = memref.load %pair[%c0] : memref<2xi32>
    %twice = arith.addi %now, %now : i32
    memref.store %twice, %pair[%c0] : memref<2xi32>
    scf.yield
  }
  %result = memref.load %pair[%c0] : memref<2xi32>
  return %result : i32
}

func.func @blocks(%c: i1, %x: i32) -> i32 {
  %cell = memref.alloca() : memref<i32>
  cf.cond_br %c, ^write, ^read
^write:
  memref.store %x, %cell[] : memref<i32>
  cf.br ^read
^read:
  %y = memref.load %cell[] : memref<i32>
  return %y : i32
}

func.func @stay_in_memory(%n: index, %x: i32) {
  %escaping = memref.alloca() : memref<i32>
  call @escape(%escaping) : (memref<i32>) -> ()
  %indexed = memref.alloca() : memref<2xi32>
  memref.store %x, %indexed[%n] : memref<2xi32>
  %shared = memref.alloca() : memref<i32, #gpu.address_space<workgroup>>
  memref.store %x, %shared[] : memref<i32, #gpu.address_space<workgroup>>
  %raced = memref.alloca() : memref<i32>
  scf.forall (%i) in (%n) {
    memref.store %x, %raced[] : memref<i32>
  }
  return
}
