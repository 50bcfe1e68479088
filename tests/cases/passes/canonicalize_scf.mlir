// RUN: opt --canonicalize=test-convergence

func.func private @use(i32)

func.func @known_arm_and_only_trip(%x: i32) {
  %true = arith.constant true
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  scf.if %true {
    scf.for %i = %c3 to %c4 step %c3 : i32 {
      func.call @use(%i) : (i32) -> ()
    }
    scf.for %i = %x to %x step %c3 : i32 {
      func.call @use(%i) : (i32) -> ()
    }
  }
  return
}

// As unsigned bounds, 1 to -1 is a long way.
func.func @unsigned_trips() {
  %c1 = arith.constant 1 : i32
  %most = arith.constant -1 : i32
  scf.for unsigned %i = %c1 to %most step %c1 : i32 {
    func.call @use(%i) : (i32) -> ()
  }
  return
}

func.func @carried_values(%n: i32, %x: i32, %y: i32) -> (i32, i32, i32) {
  %r:4 = scf.for %i = %x to %n step %y iter_args(%a = %x, %b = %x, %sum = %y, %unused = %y) -> (i32, i32, i32, i32) : i32 {
    %next = arith.addi %sum, %a : i32
    scf.yield %b, %a, %next, %i : i32, i32, i32, i32
  }
  return %r#0, %r#1, %r#2 : i32, i32, i32
}

func.func @ifs_merge(%a: i1, %b: i1, %x: i32, %y: i32) -> i32 {
  %true = arith.constant true
  %not_a = arith.xori %a, %true : i1
  %chosen = scf.if %a -> i32 {
    func.call @use(%x) : (i32) -> ()
    scf.yield %x : i32
  } else {
    scf.yield %y : i32
  }
  scf.if %not_a {
    func.call @use(%chosen) : (i32) -> ()
  }
  func.call @use(%x) : (i32) -> ()
  scf.if %a {
    scf.if %b {
      func.call @use(%y) : (i32) -> ()
    }
  }
  return %chosen : i32
}

func.func @parallel_dimensions(%n: index, %out: memref<?x?x?xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %c1) step (%c1, %c1) {
    scf.parallel (%k) = (%c0) to (%n) step (%c1) {
      memref.store %i, %out[%i, %j, %k] : memref<?x?x?xindex>
    }
  }
  scf.forall (%i, %j) in (%c1, %n) {
    memref.store %i, %out[%i, %j, %j] : memref<?x?x?xindex>
  }
  return
}

func.func @endless_loop_stays() {
  %true = arith.constant true
  scf.while : () -> () {
    scf.condition(%true)
  } do {
    scf.yield
  }
  return
}
