// RUN: opt --mlir-elide-elementsattrs-if-larger=2 --mlir-elide-resource-strings-if-larger=14
module attributes {
  a.long = dense<[1, 2, 3]> : tensor<3xi32>,
  a.long_resource = dense_resource<long> : tensor<2xi8>,
  a.long_sparse = sparse<[[0], [1], [2]], [1, 2, 3]> : tensor<8xi32>,
  a.short = dense<[1, 2]> : tensor<2xi32>,
  a.short_resource = dense_resource<short> : tensor<1xi8>,
  a.splat = dense<1> : tensor<30xi32>
} {
  memref.global constant @table : memref<3xi32> = dense<[1, 2, 3]>
}
{-# dialect_resources: { builtin: { long: "0x040000000102", short: "0x01000000fF" } } #-}
