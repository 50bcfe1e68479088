//! `decompose-tensor-ops`: writes the richer ops on tensors as structured ops, slices and elements.
//!
//! ```text
//! %p = tensor.pad %x low[1] high[1] { yield %z }      %f = linalg.fill ins(%z) outs(%empty)
//!                                                     %s = tensor.extract_slice %f[1] [%n] [1]
//!                                                     %c = linalg.copy ins(%x) outs(%s)
//!                                                     %p = tensor.insert_slice %c into %f[1] [%n] [1]
//! ```
//!
//! The later passes then know only a few ops. Copies are explicit, so that whatever computes `%x`
//! can be fused with them and write its result in its place.

mod buffers;
mod indexed;
mod softmax;

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::linalg::{self, IteratorType, LinalgBuild, Structured};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{self, Mixed, MixedList, Slice};
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_dialects::{bufferization, scf};
use spirula_ir::prelude::*;

use super::generic::{counter, overwrites};
use super::has_tensors;

pub(super) fn decompose(m: &mut Module, root: Op) -> Result<()> {
    Builder::before(m, root).rewrite_all(root, &mut |b, op| {
        let result = match b.kind(op) {
            tensor::Splat::KIND => {
                let empty = empty_like_result(b, op, 1);
                b.fill(b.operand(op, 0), empty)
            }
            tensor::Generate::KIND => {
                let empty = empty_like_result(b, op, 0);
                generate(b, empty, |b, indices| inline_yielding(b, b.body(op), indices))
            }
            tensor::Pad::KIND => pad(b, tensor::Pad(op)),
            tensor::Concat::KIND => concat(b, tensor::Concat(op)),
            tensor::Gather::KIND => indexed::gather(b, tensor::Gather(op)),
            tensor::Scatter::KIND => indexed::scatter(b, tensor::Scatter(op)),
            linalg::Pack::KIND => indexed::pack(b, linalg::Pack(op)),
            linalg::UnPack::KIND => indexed::unpack(b, op),
            linalg::Softmax::KIND => return Ok(softmax::decompose(b, linalg::Softmax(op))),
            scf::Parallel::KIND if has_tensors(b, op) => {
                return crate::transform::parallel_to_loops(b, op).map(|_| true);
            }
            arith::Select::KIND if b.ty(b.operand(op, 0)) == Type::I1 && has_tensors(b, op) => {
                let [condition, first, second] = [0, 1, 2].map(|position| b.operand(op, position));
                b.if_else(condition, &[b.ty(first)], |_| Values::from_elem(first, 1), |_| Values::from_elem(second, 1))
                    [0]
            }
            _ if b.def(op).dialect() == "bufferization" => return Ok(buffers::decompose(b, op)),
            _ => return elementwise_to_generic(b, op),
        };
        let result = b.tensor_cast(result, b.ty(b.result(op, 0)));
        b.replace(op, &[result]);
        Ok(true)
    })
}

/// `convert-elementwise-to-linalg`
pub(super) fn convert_elementwise(m: &mut Module, root: Op) -> Result<()> {
    Builder::before(m, root).rewrite_all(root, &mut elementwise_to_generic)
}

fn elementwise_to_generic(b: &mut Builder, op: Op) -> Result<bool> {
    let is_elementwise = b.has(op, Traits::ELEMENTWISE) || b.is::<tensor::Bitcast>(op);
    let (operands, types) = (Values::from(b.operands(op)), b.result_types(op));
    let Some(&model) = operands.iter().find(|&&operand| is_elementwise && b.is_tensor(b.ty(operand))) else {
        return Ok(false);
    };
    let is_ranked = b.operand_types(op).iter().chain(&types).all(|&ty| !b.is_tensor(ty) || b.shape(ty).is_some());
    ensure!(b, op, is_ranked, "can be compiled only for tensors of known rank");
    let sizes = b.sizes(model);
    let outputs: Values = types.iter().map(|&ty| b.empty(&sizes, b.element_type(ty))).collect();
    let results = map_elements(b, &operands, &outputs, |b, elements| {
        let types: Types = types.iter().map(|&ty| b.element_type(ty)).collect();
        if b.is::<tensor::Bitcast>(op) {
            return Values::from_elem(reinterpret_bits(b, elements[0], types[0]), 1);
        }
        let scalar = b.clone_op(op, &mut Mapping::new());
        b.set_operands(scalar, &elements[..operands.len()]);
        b.reset_results(scalar, &types);
        b.results(scalar).to_values()
    });
    let results: Values = results.into_iter().zip(types).map(|(result, ty)| b.tensor_cast(result, ty)).collect();
    b.replace(op, &results);
    Ok(true)
}

/// As `arith.bitcast`, but for integers with a signedness too.
fn reinterpret_bits(b: &mut Builder, value: Value, ty: Type) -> Value {
    let retype = |b: &mut Builder, value: Value, ty: Type| match b.ty(value) == ty {
        true => value,
        false => b.create_value(builtin::UnrealizedConversionCast::DEF, &[value], ty),
    };
    let [from, to] = [b.ty(value), ty].map(|ty| b.int_width(ty).map_or(ty, |width| b.int_type(width)));
    let signless = retype(b, value, from);
    let cast = b.bitcast(signless, to);
    retype(b, cast, ty)
}

/// A generic op whose tensors all have the shape of its loops.
fn map_elements(
    b: &mut Builder,
    inputs: &[Value],
    outputs: &[Value],
    body: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Values {
    let rank = |value: Value| b.shape(b.ty(value)).filter(|_| b.is_tensor(b.ty(value))).map_or(0, <[i64]>::len);
    let loops = rank(outputs[0]);
    let maps: Vec<_> = inputs.iter().chain(outputs).map(|&it| linalg::projection(loops, 0..rank(it))).collect();
    let generic =
        b.generic(inputs, outputs, &maps, &vec![IteratorType::Parallel; loops], |b, elements| body(b, elements));
    Module::results(b, generic).to_values()
}

/// `dest`, with each element computed from its indices.
fn generate(b: &mut Builder, dest: Value, element: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Value {
    map_elements(b, &[], &[dest], |b, _| {
        let indices: Values = (0..shapes::shape_of(b, dest).len()).map(|dim| counter(b, dim)).collect();
        Values::from_elem(element(b, &indices), 1)
    })[0]
}

/// Moves the ops of a block to the builder's place, and gives the value that it yields.
fn inline_yielding(b: &mut Builder, block: Block, arguments: &[Value]) -> Value {
    let end = b.last_op(block).expect("the block has a terminator");
    b.inline_block(block, b.point, arguments);
    let yielded = b.operand(end, 0);
    b.erase(end);
    yielded
}

/// An empty tensor of an op's result type, whose dynamic sizes are a group of its operands.
fn empty_like_result(b: &mut Builder, op: Op, group: usize) -> Value {
    let (sizes, ty) = (Values::from(b.operand_group(op, group)), b.ty(b.result(op, 0)));
    tensor::Empty::build(b, &sizes, ty).result(b)
}

/// `whole`, with `part` copied to a slice of these sizes.
fn copy_into(b: &mut Builder, part: Value, whole: Value, offsets: MixedList, sizes: MixedList) -> Value {
    let (dropped, slice) = (vec![false; sizes.len()], Slice::contiguous(offsets, sizes));
    let target = b.extract_slice(whole, &slice, &dropped);
    let copy = b.linalg_copy(part, target);
    b.insert_slice(copy, whole, &slice)
}

fn pad(b: &mut Builder, op: tensor::Pad) -> Value {
    let (source, [low, high]) = (op.source(b), op.amounts(b));
    let sizes = b.sizes(source);
    let padded: MixedList = (0..sizes.len()).map(|dim| sizes[dim].plus(b, low[dim]).plus(b, high[dim])).collect();
    let (element, body) = (b.element_type(b.ty(source)), b.body(op));
    let empty = b.empty(&padded, element);
    let border = match op.uniform_value(b).filter(|_| b.is_removable(op)) {
        Some(value) => {
            let constant = b.defining_op(value).filter(|_| b.is_defined_inside(value, op));
            constant.into_iter().for_each(|constant| _ = b.insert(constant));
            b.fill(value, empty)
        }
        None => generate(b, empty, |b, indices| {
            let before: Values = low.iter().map(|low| low.value(b)).collect();
            let places: Values = indices.iter().zip(before).map(|(&index, before)| b.subi(index, before)).collect();
            extract_or(b, source, &places, |b| inline_yielding(b, body, indices))
        }),
    };
    copy_into(b, source, border, low, sizes)
}

/// The element of a tensor at some indices, or another value if they are out of bounds.
fn extract_or(b: &mut Builder, source: Value, indices: &[Value], other: impl FnOnce(&mut Builder) -> Value) -> Value {
    let mut is_inside = b.const_bool(true);
    for (dim, &index) in indices.iter().enumerate() {
        let size = b.size(source, dim).value(b);
        let is_below = b.cmpi(arith::CmpIPredicate::Ult, index, size);
        is_inside = b.andi(is_inside, is_below);
    }
    let element = b.element_type(b.ty(source));
    b.if_else(
        is_inside,
        &[element],
        |b| Values::from_elem(b.extract(source, indices), 1),
        |b| Values::from_elem(other(b), 1),
    )[0]
}

fn concat(b: &mut Builder, op: tensor::Concat) -> Value {
    let (inputs, dim) = (op.inputs(b), op.dim(b) as usize);
    let lengths: Vec<Mixed> = inputs.iter().map(|&input| b.size(input, dim)).collect();
    let mut sizes = b.sizes(inputs[0]);
    sizes[dim] = lengths.iter().fold(Mixed::Static(0), |sum, &length| sum.plus(b, length));
    let mut whole = b.empty(&sizes, b.element_type(b.ty(inputs[0])));
    let mut offsets = MixedList::from_elem(0.into(), sizes.len());
    for (input, length) in inputs.into_iter().zip(lengths) {
        sizes[dim] = length;
        whole = copy_into(b, input, whole, offsets.clone(), sizes.clone());
        offsets[dim] = offsets[dim].plus(b, length);
    }
    whole
}

/// `zero-empty-tensors`: fills each new tensor with zeros wherever an op could see its elements, so
/// that no result depends on what its memory held before.
pub(super) fn zero_empty_tensors(m: &mut Module, root: Op) -> Result<()> {
    let allocations = m.find_all::<bufferization::AllocTensor>(root).into_iter().filter(|it| it.copy(m).is_none());
    let empties = m.find_all::<tensor::Empty>(root).into_iter().map(|it| it.0);
    for op in empties.chain(allocations.map(|it| it.0)).collect::<Vec<_>>() {
        let empty = m.result(op, 0);
        let seeing: Vec<Use> = m.uses(empty).filter(|&at| sees_elements(m, at)).collect();
        if !seeing.is_empty() {
            let b = &mut Builder::new(m, m.after(op), m.loc(op));
            let Some(zero) = zero_of(b, b.element_type(b.ty(empty))) else { continue };
            let zeros = b.fill(zero, empty);
            seeing.into_iter().for_each(|at| b.set_use(at, zeros));
        }
    }
    Ok(())
}

fn sees_elements(m: &Module, at: Use) -> bool {
    let (user, position) = (m.user(at), m.operand_index(at));
    match Structured::of(m, user) {
        Some(form) if position < form.inputs.len() => form.reads(m, position),
        Some(form) => !overwrites(m, &form, position),
        None if matches!(m.kind(user), linalg::Softmax::KIND | linalg::Pack::KIND | linalg::UnPack::KIND) => {
            position == 0
        }
        None => !matches!(m.kind(user), tensor::Dim::KIND | tensor::Rank::KIND | bufferization::DeallocTensor::KIND),
    }
}

/// The value of a type whose bits are all zero, if ops can make one.
fn zero_of(b: &mut Builder, ty: Type) -> Option<Value> {
    match *b.type_data(ty) {
        TypeData::Complex(part) if b.is_float(part) => {
            let zero = b.const_zero(part);
            Some(b.create_value(spirula_dialects::complex::Create::DEF, &[zero, zero], ty))
        }
        TypeData::Integer { width, .. } => {
            let signless = b.int_type(width);
            let zero = b.const_zero(signless);
            Some(reinterpret_bits(b, zero, ty))
        }
        TypeData::Index | TypeData::Float(_) => Some(b.const_zero(ty)),
        _ => None,
    }
}
