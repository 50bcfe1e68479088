//! Tensors that pass between functions.

use rustc_hash::FxHashSet;
use spirula_dialects::func;
use spirula_dialects::memref::MemRefBuild;
use spirula_ir::prelude::*;

use super::Bufferizer;
use super::buffers::{buffer_type, buffer_types, duplicate, is_plain};
use super::control::origin;
use super::liveness::Scope;

/// The parameters whose buffers a function takes over, by function and position. It borrows the others.
#[derive(Default)]
pub(super) struct Callees(FxHashSet<(Op, usize)>);

impl Callees {
    /// A function takes over what it returns updated, if all its callers are known.
    pub fn survey(m: &Module, root: Op) -> Callees {
        let mut symbols = SymbolTables::new();
        let named = m.find_all::<func::Constant>(root).into_iter();
        let named: FxHashSet<Op> = named.filter_map(|it| symbols.lookup(m, it, &[it.value(m)])).collect();
        let mut consumed = FxHashSet::default();
        for function in m.find_all::<func::Func>(root) {
            let is_internal = m.visibility(function) == "private" && !named.contains(&function.0);
            let Some(body) = m.only_block(function.body(m)).filter(|_| is_internal) else { continue };
            let returned = m.terminator(body).into_iter().flat_map(|end| m.operands(end));
            for origin in returned.filter(|&&it| m.is_tensor(m.ty(it))).map(|&it| origin(m, it, function.0)) {
                if let Definition::Argument(_, position) = m.definition(origin) {
                    consumed.insert((function.0, position));
                }
            }
        }
        Callees(consumed)
    }
}

impl Bufferizer {
    pub(super) fn function(&mut self, b: &mut Builder, function: Op) -> Result<()> {
        let FunctionType { inputs, results } = b.signature(function).clone();
        let [inputs, results] = [inputs, results].map(|types| buffer_types(b, &types));
        b.set_signature(function, &inputs, &results);
        if !b.has_body(function) || !crate::tensors::holds_tensors(b, function) {
            return Ok(());
        }
        let body = b.only_block(b.region(function, 0));
        let body = body.ok_or_else(|| b.op_error(function, "has branches through which tensors cannot pass"))?;
        let mut parameters = FxHashSet::default();
        for (position, &ty) in inputs.iter().enumerate().rev() {
            let parameter = b.arguments(body)[position];
            if b.is_tensor(b.ty(parameter)) {
                let loc = b.value_loc(parameter);
                let buffer = b.insert_argument(body, position, ty, loc);
                match self.callees.0.contains(&(function, position)) {
                    true => self.bind_owned(parameter, buffer, body),
                    false => self.bind_read_only(parameter, buffer),
                }
                parameters.insert(parameter);
            }
        }
        let arguments = Values::from(b.arguments(body));
        self.block(b, body, &arguments, |this, b, scope, end| {
            this.send(b, scope, end, &vec![None; b.operands(end).len()])
        })?;
        b.retain_arguments(body, |position| !parameters.contains(&arguments[position]));
        Ok(())
    }

    pub(super) fn call(&mut self, b: &mut Builder, scope: &Scope, op: Op) {
        let callee = b.cast::<func::Call>(op).and_then(|call| self.symbols.lookup(b, op, &[call.callee(b)]));
        // An external function may write what it is given, which must then be no constant and no argument.
        let is_known = callee.is_some_and(|callee| b.has_body(callee));
        let (mut operands, mut copies) = (Values::from(b.operands(op)), Values::new());
        for (position, operand) in operands.iter_mut().enumerate() {
            if !b.is_tensor(b.ty(*operand)) {
                continue;
            }
            *operand = if callee.is_some_and(|callee| self.callees.0.contains(&(callee, position))) {
                self.hand_over(b, scope, *operand, |at| at.position == position)
            } else if is_plain(b, self.buffer(*operand)) && (is_known || self.is_writable(*operand)) {
                self.buffer(*operand)
            } else {
                copies.push(duplicate(b, self.buffer(*operand)));
                copies[copies.len() - 1]
            };
        }
        b.set_operands(op, &operands);
        b.at(b.after(op), |b| copies.into_iter().for_each(|copy| b.dealloc(copy)));
        let results = b.results(op).to_values();
        self.receive_results(b, scope, op, &vec![None; results.len()]);
        if callee.is_some() && !is_known {
            // Nothing is known of where an external function got its results.
            for result in results.into_iter().filter(|&result| b.is_tensor(b.ty(result))) {
                self.bind_read_only(result, self.buffer(result));
            }
        }
    }
}

/// Gives the values that name functions the new types of those.
pub(super) fn convert_function_values(m: &mut Module, root: Op) {
    if !m.may_contain(func::Constant::KIND) && !m.may_contain(func::CallIndirect::KIND) {
        return;
    }
    m.walk(root, |m, op| {
        let blocks = m.regions(op).iter().flat_map(|&region| m.blocks(region));
        let values: Values = blocks.flat_map(|block| m.arguments(block)).copied().chain(m.results(op)).collect();
        for value in values {
            let converted = buffer_type(m, m.ty(value));
            m.set_type(value, converted);
        }
    });
}
