// RUN: ! opt --allow-unregistered-dialect
// RUN: ! run
%0 = stablehlo.abs %x : tensor<4xf32>
