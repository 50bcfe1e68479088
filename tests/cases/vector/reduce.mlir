// RUN: run
// RUN: run --device interpreter
// RUN: opt --canonicalize --cse | run
#matmul = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
#all = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> ()>],
  iterator_types = ["reduction", "reduction"]
}

func.func @products(%a: vector<2x3xf32>, %b: vector<3x2xf32>, %c: vector<2x2xf32>, %two: index) {
  %ten = arith.constant 10.0 : f32
  %product = vector.contract #matmul %a, %b, %c : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  vector.print %product : vector<2x2xf32>
  %trace = vector.contract #all %a, %b, %ten : vector<2x3xf32>, vector<3x2xf32> into f32
  vector.print %trace : f32
  %one = arith.constant 1 : index
  %mask = vector.create_mask %two, %one, %two : vector<2x2x3xi1>
  %partial = vector.mask %mask {
    vector.contract #matmul %a, %b, %c : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  } : vector<2x2x3xi1> -> vector<2x2xf32>
  vector.print %partial : vector<2x2xf32>

  %row = vector.extract %a[1] : vector<3xf32> from vector<2x3xf32>
  %pair = vector.extract %b[0] : vector<2xf32> from vector<3x2xf32>
  %outer = vector.outerproduct %pair, %row, %a : vector<2xf32>, vector<3xf32>
  vector.print %outer : vector<2x3xf32>
  %scaled = vector.outerproduct %row, %ten, %row {kind = #vector.kind<maxnumf>} : vector<3xf32>, f32
  vector.print %scaled : vector<3xf32>
  return
}

func.func @reductions(%v: vector<2x3xi32>, %two: index) {
  %seven = arith.constant 7 : i32
  %pair = arith.constant dense<[100, 200]> : vector<2xi32>
  %row = vector.extract %v[1] : vector<3xi32> from vector<2x3xi32>
  %sums = vector.multi_reduction <add>, %v, %pair [1] : vector<2x3xi32> to vector<2xi32>
  vector.print %sums : vector<2xi32>
  %least = vector.multi_reduction <minui>, %v, %row [0] : vector<2x3xi32> to vector<3xi32>
  vector.print %least : vector<3xi32>
  %product = vector.multi_reduction <mul>, %v, %seven [0, 1] : vector<2x3xi32> to i32
  vector.print %product : i32
  %mask = vector.create_mask %two : vector<3xi1>
  %greatest = vector.mask %mask { vector.reduction <maxsi>, %row : vector<3xi32> into i32 } : vector<3xi1> -> i32
  vector.print %greatest : i32
  %any = vector.reduction <or>, %mask : vector<3xi1> into i1
  vector.print %any : i1

  %running, %last = vector.scan <add>, %v, %pair {inclusive = true, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
  vector.print %running : vector<2x3xi32>
  vector.print %last : vector<2xi32>
  %before, %total = vector.scan <xor>, %v, %row {inclusive = false, reduction_dim = 0} : vector<2x3xi32>, vector<3xi32>
  vector.print %before : vector<2x3xi32>
  vector.print %total : vector<3xi32>
  return
}

func.func @main() {
  %two = arith.constant 2 : index
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, -5.0, 6.0]]> : vector<2x3xf32>
  %b = arith.constant dense<[[0.5, 1.0], [2.0, -3.0], [8.0, 0.25]]> : vector<3x2xf32>
  %c = arith.constant dense<[[100.0, 200.0], [300.0, 400.0]]> : vector<2x2xf32>
  call @products(%a, %b, %c, %two) : (vector<2x3xf32>, vector<3x2xf32>, vector<2x2xf32>, index) -> ()
  %v = arith.constant dense<[[3, -1, 4], [-2, -5, 9]]> : vector<2x3xi32>
  call @reductions(%v, %two) : (vector<2x3xi32>, index) -> ()
  return
}
