// RUN: opt

// A map among an argument's attributes has an alias only if it is used elsewhere too, even further on.
func.func @f(%a: tensor<4xf32> {x.own = affine_map<(i) -> (i + 1)>, x.shared = affine_map<(i) -> (i * 2)>}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %next = affine.apply affine_map<(i) -> (i + 3)>(%c1)
  %twice = affine.apply affine_map<(i) -> (i * 2)>(%next)
  scf.forall (%i) = (%c0) to (%twice) step (%c1) {
  }
  return
}
