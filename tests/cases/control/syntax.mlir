// RUN: opt
// RUN: opt --mlir-print-op-generic | opt

func.func private @declared(i32 {test.tag}) -> (f32 {test.tag}) attributes {no_inline}

func.func @calls(%x: i32) -> f32 {
  %direct = call @declared(%x) {no_inline} : (i32) -> f32
  %f = constant @declared : (i32) -> f32
  %indirect = call_indirect %f(%x) : (i32) -> f32
  return %indirect : f32
}

func.func @branches(%key: i8, %c: i1, %x: f32) {
  cf.assert %c, "c must hold"
  cf.switch %key : i8, [default: ^one(%x : f32), -1: ^two, 3: ^one(%x : f32)]
^one(%y: f32):
  cf.cond_br %c weights([9, 1]), ^one(%y : f32), ^two
^two:
  cf.switch %key : i8, [default: ^three]
^three:
  cf.br ^two
}

func.func @conditionals(%c: i1, %key: index, %x: i32) {
  scf.if %c {
  } {test.tag}
  %chosen = scf.if %c -> i32 {
    scf.yield %x : i32
  } else {
    scf.yield %x : i32
  }
  %case = scf.index_switch %key -> i32
  case -2 {
    scf.yield %x : i32
  }
  default {
    scf.yield %chosen : i32
  }
  %once = scf.execute_region -> i32 no_inline {
    cf.br ^next
  ^next:
    scf.yield %x : i32
  }
  return
}

func.func @loops(%n: index, %x: i32, %c: i1) {
  scf.for unsigned %i = %x to %x step %x : i32 {
  }
  %last:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %c) -> (i32, i1) {
    scf.yield %a, %b : i32, i1
  }
  %end = scf.while (%a = %x) : (i32) -> index {
    scf.condition(%c) %n : index
  } do {
  ^bb0(%b: index):
    scf.yield %x : i32
  } attributes {test.tag}
  %sum = scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) init (%x) -> i32 {
    scf.reduce(%x : i32) {
    ^bb0(%a: i32, %b: i32):
      %added = arith.addi %a, %b : i32
      scf.reduce.return %added : i32
    }
  }
  scf.forall (%i, %j) in (%n, 4) {
  } {mapping = [#gpu.thread<x>, #gpu.thread<y>]}
  scf.forall (%i) = (1) to (%n) step (2) {
  }
  return
}
