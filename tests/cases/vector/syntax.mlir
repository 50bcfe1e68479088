// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
func.func @f(%m: memref<?x?xf32>, %mv: memref<?x?xvector<4xf32>>, %t: tensor<?xf32>, %i: index, %p: f32, %v: vector<2x4xf32>, %k: vector<2x4xi1>, %kt: vector<4x2xi1>, %a: vector<4xf32>, %k1: vector<4xi1>, %z: vector<f32>) {
  %0 = vector.transfer_read %m[%i,%i], %p, %k {in_bounds=[false,false]} : memref<?x?xf32>, vector<2x4xf32>
  %1 = vector.transfer_read %m[%i,%i], %p, %kt {in_bounds=[true,false], permutation_map=affine_map<(a,b)->(b,a)>} : memref<?x?xf32>, vector<2x4xf32>
  %2 = vector.transfer_read %m[%i,%i], %p : memref<?x?xf32>, vector<f32>
  %21 = vector.transfer_read %m[%i,%i], %p, %k1 {permutation_map=affine_map<(a,b)->(0,b)>} : memref<?x?xf32>, vector<2x4xf32>
  %3 = vector.transfer_read %mv[%i,%i], %a : memref<?x?xvector<4xf32>>, vector<2x4xf32>
  %31 = vector.transfer_read %mv[%i,%i], %a : memref<?x?xvector<4xf32>>, vector<4xf32>
  %4 = vector.transfer_write %a, %t[%i] : vector<4xf32>, tensor<?xf32>
  %5 = vector.outerproduct %a, %a : vector<4xf32>, vector<4xf32>
  %6 = vector.outerproduct %a, %p, %a {kind=#vector.kind<maxnumf>}: vector<4xf32>, f32
  %7 = vector.contract {indexing_maps=[affine_map<(a)->(a)>,affine_map<(a)->(a)>,affine_map<(a)->()>], iterator_types=["reduction"], note} %a, %a, %p : vector<4xf32>, vector<4xf32> into f32
  %8 = vector.mask %k1 { vector.reduction <add>, %a : vector<4xf32> into f32 } : vector<4xi1> -> f32
  %9 = vector.mask %k1, %a { vector.transfer_read %t[%i], %p : tensor<?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  vector.mask %k1 { vector.transfer_write %a, %m[%i,%i] : vector<4xf32>, memref<?x?xf32> } : vector<4xi1>
  vector.mask %k1 { } : vector<4xi1>
  %10 = vector.mask %k1 { vector.yield %a : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  %11:2 = vector.scan <add>, %a, %z {inclusive=true, reduction_dim=0} : vector<4xf32>, vector<f32>
  %12 = vector.multi_reduction <add>, %v, %a [0] : vector<2x4xf32> to vector<4xf32>
  %13 = vector.insert %p, %z[] : f32 into vector<f32>
  %14 = vector.extract %v[%i, -1] : f32 from vector<2x4xf32>
  %15:4 = vector.to_elements %a : vector<4xf32>
  %16 = vector.vscale
  vector.print %p : f32 punctuation <comma>
  vector.print %p : f32 punctuation <newline>
  vector.print str "a"
  vector.print punctuation <newline>
  %17 = vector.shuffle %a, %a [0, -1] : vector<4xf32>, vector<4xf32>
  %18 = vector.constant_mask [1] : vector<4xi1>
  %19 = vector.load %m[%i,%i] : memref<?x?xf32>, vector<4xf32>
  return
}
