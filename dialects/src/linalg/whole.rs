//! Ops on whole operands that are more than one nest of loops.

use spirula_ir::prelude::*;

use super::WinogradSize;
use crate::interfaces::DestinationStyle;
use crate::memref::{fold_casts, verify_same_element};
use crate::shapes::shape_of;
use crate::tensor::{RANKED_TENSOR, TENSOR_OR_MEMREF};

const WINOGRAD: &str = "attr-dict `fmr` `(` $fmr `)` `ins` `(` $input `:` type($input) `)`
    `outs` `(` $output `:` type($output) `)` `->` type($result)";

ops! {
    OPS;

    /// `exp(x - max) / sum(exp(x - max))`, where the maximum and the sum run along `dimension`.
    Softmax = "linalg.softmax" (input: TENSOR_OR_MEMREF, output: TENSOR_OR_MEMREF) -> (results[*]: RANKED_TENSOR)
        attrs(dimension: I64Attr)
        { traits: READS | WRITES | PURE_ON_TENSORS, interfaces: &[&DestinationStyle], verify: verify_softmax, fold: fold_casts,
          syntax: "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`
                   `outs` `(` $output `:` type($output) `)` (`->` type($results)^)?" }

    /// The filter of a Winograd convolution. It is read and written, but does not run.
    WinogradFilterTransform = "linalg.winograd_filter_transform" (input: RANKED_TENSOR, output: RANKED_TENSOR)
        -> (result: RANKED_TENSOR) attrs(fmr: WinogradSize)
        { interfaces: &[&DestinationStyle], syntax: WINOGRAD, verify: |m, op| verify_winograd(m, op, [4, 4]) }

    /// The input of a Winograd convolution. It is read and written, but does not run.
    WinogradInputTransform = "linalg.winograd_input_transform" (input: RANKED_TENSOR, output: RANKED_TENSOR)
        -> (result: RANKED_TENSOR) attrs(fmr: WinogradSize)
        { interfaces: &[&DestinationStyle], syntax: WINOGRAD, verify: |m, op| verify_winograd(m, op, [4, 6]) }

    /// The output of a Winograd convolution. It is read and written, but does not run.
    WinogradOutputTransform = "linalg.winograd_output_transform" (input: RANKED_TENSOR, output: RANKED_TENSOR)
        -> (result: RANKED_TENSOR) attrs(fmr: WinogradSize)
        { interfaces: &[&DestinationStyle], syntax: WINOGRAD, verify: |m, op| verify_winograd(m, op, [6, 4]) }
}

fn verify_softmax(m: &Module, op: Softmax) -> Result<()> {
    let (input, output, rank) = (m.ty(op.input(m)), m.ty(op.output(m)), shape_of(m, op.input(m)).len());
    ensure!(m, op, m.shapes_agree(input, output), "needs an output of the shape of its input");
    ensure!(m, op, (0..rank as i64).contains(&op.dimension(m)), "needs a dimension below {rank}");
    verify_same_element(m, op.0, input, output)?;
    DestinationStyle::verify(m, op.0)
}

fn verify_winograd(m: &Module, op: Op, ranks: [usize; 2]) -> Result<()> {
    let [input, output] = [0, 1].map(|position| m.operand(op, position));
    let has_ranks = [input, output].map(|operand| shape_of(m, operand).len()) == ranks;
    ensure!(m, op, has_ranks, "needs an input of rank {} and an output of rank {}", ranks[0], ranks[1]);
    verify_same_element(m, op, m.ty(input), m.ty(output))?;
    DestinationStyle::verify(m, op)
}
