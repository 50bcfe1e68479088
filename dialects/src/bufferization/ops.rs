//! The ops of the dialect.

use spirula_ir::prelude::*;

use crate::interfaces::DestinationStyle;
use crate::memref::verify_same_element;
use crate::shapes::{shape_of, verify_dynamic_count};
use crate::tensor::{self, ANY_TENSOR};

ops! {
    OPS;

    /// A tensor that gets a buffer of its own. Its elements are those of `copy`, or else not defined.
    AllocTensor = "bufferization.alloc_tensor" (dynamic_sizes[*]: INDEX, copy[?]: ANY_TENSOR, size_hint[?]: INDEX)
        -> (result: ANY_TENSOR) optional(memory_space: AnyAttr)
        { traits: ALLOCATES, relations: &[Relation::Derived("result", "copy", |_, ty| Some(ty))], verify: verify_alloc,
          syntax: "`(` $dynamic_sizes `)` (`copy` `(` $copy^ `)`)? (`size_hint` `` `=` `` $size_hint^)? attr-dict
                   `:` type($result)",
          interfaces: &[&tensor::DynamicSizes(0)], canonicalize: tensor::make_sizes_static }

    /// Says that a tensor is not used again.
    DeallocTensor = "bufferization.dealloc_tensor" (tensor: ANY_TENSOR)
        { syntax: "$tensor attr-dict `:` type($tensor)" }

    /// Puts the elements of `source` into the buffer of `dest`, which is a memref or a tensor.
    MaterializeInDestination = "bufferization.materialize_in_destination" (source: ANY_TENSOR, dest: SHAPED)
        -> (result[?]: ANY_TENSOR) flags(restrict, writable)
        { traits: WRITES | PURE_ON_TENSORS, interfaces: &[&DestinationStyle], verify: verify_materialize,
          syntax: "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest attr-dict
                   `:` functional-type(operands, results)" }

    /// The elements that a memref holds now. With `restrict`, no other tensor is made from its buffer; with
    /// `writable`, ops on the tensor may overwrite that.
    ToTensor = "bufferization.to_tensor" (buffer: ANY_MEMREF) -> (result: ANY_TENSOR) flags(restrict, writable)
        { traits: READS, verify: verify_conversion, fold: fold_to_tensor,
          syntax: "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` type($buffer) `to` type($result)" }

    /// A memref that holds a tensor's elements. With `read_only`, nothing writes to it.
    ToBuffer = "bufferization.to_buffer" (tensor: ANY_TENSOR) -> (buffer: ANY_MEMREF) flags(read_only)
        { traits: NO_EFFECTS, verify: verify_conversion, canonicalize: simplify_to_buffer,
          syntax: "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($buffer)" }

    /// A new buffer with the elements of `input`.
    CloneBuffer = "bufferization.clone" (input: ANY_MEMREF) -> (output: ANY_MEMREF)
        { traits: READS | ALLOCATES, syntax: "$input attr-dict `:` type($input) `to` type($output)", verify: verify_conversion }

    /// Frees each buffer whose condition holds, once, unless a `retained` memref shares it. Each result tells whether
    /// a retained memref so kept a buffer from being freed.
    Dealloc = "bufferization.dealloc" (memrefs[*]: ANY_MEMREF, conditions[*]: I1, retained[*]: ANY_MEMREF)
        => (updated_conditions[*]: I1)
        { infer: |m: &Module, op: Dealloc| Ok(Types::from_elem(Type::I1, op.retained(m).len())), verify: verify_dealloc,
          syntax: "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)?
                   (`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict" }
}

fn verify_alloc(m: &Module, op: AllocTensor) -> Result<()> {
    let needed = if op.copy(m).is_some() { &[] } else { shape_of(m, op.result(m)) };
    verify_dynamic_count(m, op.0, "sizes", needed, op.dynamic_sizes(m).len())
}

fn verify_alike(m: &Module, op: Op, a: Value, b: Value) -> Result<()> {
    let (a, b) = (m.ty(a), m.ty(b));
    ensure!(m, op, m.shapes_agree(a, b), "needs one shape, but has '{}' and '{}'", m.show(a), m.show(b));
    verify_same_element(m, op, a, b)
}

fn verify_conversion(m: &Module, op: Op) -> Result<()> {
    verify_alike(m, op, m.operand(op, 0), m.result(op, 0))
}

fn verify_materialize(m: &Module, op: MaterializeInDestination) -> Result<()> {
    let dest = m.ty(op.dest(m));
    ensure!(m, op, m.is_memref(dest) || m.is_tensor(dest), "needs a tensor or a memref as its destination");
    ensure!(m, op, op.writable(m) == m.is_memref(dest), "needs 'writable' exactly if its destination is a memref");
    ensure!(m, op, !op.restrict(m) || m.is_memref(dest), "takes 'restrict' only if its destination is a memref");
    DestinationStyle::verify(m, op.0)?;
    verify_alike(m, op.0, op.source(m), op.dest(m))
}

fn verify_dealloc(m: &Module, op: Dealloc) -> Result<()> {
    ensure!(m, op, op.memrefs(m).len() == op.conditions(m).len(), "needs one condition for each memref");
    Ok(())
}

/// The buffer of a tensor holds that tensor, if nothing has run in between.
fn fold_to_tensor(m: &Module, op: ToTensor) -> Option<Folded> {
    let earlier = m.defined_by::<ToBuffer>(op.buffer(m)).filter(|earlier| m.next_op(*earlier) == Some(op.0))?;
    (m.ty(earlier.tensor(m)) == m.ty(op.result(m))).then(|| earlier.tensor(m).into())
}

/// The buffer of a tensor that was made from a memref is that memref.
fn simplify_to_buffer(b: &mut Builder, op: ToBuffer) -> bool {
    let Some(earlier) = b.defined_by::<ToTensor>(op.tensor(b)) else { return false };
    let (buffer, ty) = (earlier.buffer(b), b.ty(op.buffer(b)));
    let is_same_type = b.ty(buffer) == ty;
    if is_same_type {
        b.replace(op, &[buffer]);
    }
    is_same_type
}
