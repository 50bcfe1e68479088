//! Gives functions on tensors the interface that C++ callers use, and lowers their tensors to loops on buffers.
//!
//! ```mlir
//! func.func @f(%x: tensor<4xf32>) -> tensor<4xf32>
//! ```
//!
//! ```mlir
//! func.func @f(%x: memref<4xf32> {emitc.field_ref = ["arg0"]}, %out: memref<4xf32> {emitc.field_ref = ["result0"]})
//! ```

use spirula_dialects::{bufferization, func};
use spirula_ir::function::{ARG_ATTRS, RES_ATTRS};
use spirula_ir::prelude::*;

use super::names::referenced_symbols;
use crate::pipeline::tensors::{TensorOptions, pipeline};

const FIELD_REF: Key = Key::new("emitc.field_ref");

pub(super) fn lower(m: &mut Module, root: Op) -> Result<()> {
    if !crate::tensors::may_be_present(m) {
        return Ok(());
    }
    let referenced = referenced_symbols(m, root);
    for function in m.find_all::<func::Func>(root) {
        let is_entry = m.has_body(function) && m.visibility(function.0) == "public";
        if is_entry && !referenced.contains(&function.sym_name(m)) {
            name_tensors(m, function);
            write_results_to_arguments(m, function);
        }
    }
    pipeline(&TensorOptions { checks: false, target: None, gpu: None }).run_on(m, root, &mut ())
}

/// Gives each tensor in the signature a key for the reflection map, unless it has one.
fn name_tensors(m: &mut Module, function: func::Func) {
    let FunctionType { inputs, results } = m.signature(function).clone();
    for (list, types, stem) in [(ARG_ATTRS, inputs, "arg"), (RES_ATTRS, results, "result")] {
        let named = |(position, ty)| {
            let attrs = m.attrs_at(function, list, position);
            if !m.is_tensor(ty) || attrs.is_some_and(|attrs| m.lookup(attrs, FIELD_REF).is_some()) {
                return attrs;
            }
            let (field_ref, key) = (m.name(FIELD_REF.name), m.string_attr(format!("{stem}{position}")));
            let keys = m.array_attr(&[key]);
            m.with_entry(attrs, field_ref, Some(keys))
        };
        let dictionaries: Vec<_> = types.into_iter().enumerate().map(named).collect();
        m.set_attrs_list(function, list, &dictionaries);
    }
}

/// Turns each result that is a tensor of static shape into a further argument, which the caller owns.
fn write_results_to_arguments(m: &mut Module, function: func::Func) {
    let FunctionType { mut inputs, results } = m.signature(function).clone();
    let is_moved = |&position: &usize| m.is_tensor(results[position]) && m.element_count(results[position]).is_some();
    let (moved, kept): (Vec<usize>, Vec<usize>) = (0..results.len()).partition(is_moved);
    let attrs_of =
        |list, positions: &[usize]| positions.iter().map(|&it| m.attrs_at(function, list, it)).collect::<Vec<_>>();
    let argument_attrs = [attrs_of(ARG_ATTRS, &Vec::from_iter(0..inputs.len())), attrs_of(RES_ATTRS, &moved)].concat();
    let result_attrs = attrs_of(RES_ATTRS, &kept);
    let returns = m.find_all::<func::Return>(function.0);
    for &position in &moved {
        let (shape, element) =
            (Ints::from(m.shape(results[position]).unwrap_or_default()), m.element_type(results[position]));
        let (ty, entry, loc) = (m.memref_type(&shape, element, None, None), m.body(function), m.loc(function));
        let buffer = m.add_argument(entry, ty, loc);
        inputs.push(ty);
        for &end in &returns {
            let b = &mut Builder::before(m, end);
            let write = bufferization::MaterializeInDestination::build(b, b.operand(end, position), buffer, None);
            b.set_attr(write, key!("writable"), Attr::UNIT);
        }
    }
    for end in returns {
        let values: Values = kept.iter().map(|&position| m.operand(end, position)).collect();
        m.set_operands(end, &values);
    }
    m.set_signature(function, &inputs, &kept.iter().map(|&position| results[position]).collect::<Types>());
    m.set_attrs_list(function, ARG_ATTRS, &argument_attrs);
    m.set_attrs_list(function, RES_ATTRS, &result_attrs);
}
