// RUN: ! opt --split-input-file
%0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
// -----
func.func private @forward(!torch.vtensor<[4],f32>)
// -----
"tm_tensor.sort"() : () -> ()
// -----
%0 = vectro.step : vector<4xindex>
