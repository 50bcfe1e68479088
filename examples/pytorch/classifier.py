"""Exports a small PyTorch classifier as linalg on tensors, with an input and the result that PyTorch gives for it."""

import numpy as np
import torch
from torch_mlir import fx


def main() -> None:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3), torch.nn.Softmax(dim=1))
    x = torch.randn(2, 4)
    module = fx.export_and_import(model.eval(), x, output_type="linalg-on-tensors")
    with open("model.mlir", "w") as file:
        file.write(str(module))
    np.save("x.npy", x.numpy())
    np.save("y.npy", model(x).detach().numpy())


if __name__ == "__main__":
    main()
