//! Short ways to build `linalg` ops.

use spirula_ir::prelude::*;

use super::structured::Form;
use super::{CopyOp, Fill, Generic, IteratorType, Structured, Yield, element_of};

/// Builds `linalg` ops. On tensors an op has a result for each output, and on memrefs it has none.
pub trait LinalgBuild {
    /// A generic op. `body` gets an element of each input and output, and returns the outputs' new ones.
    fn generic(
        &mut self,
        inputs: &[Value],
        outputs: &[Value],
        maps: &[AffineMap],
        iterators: &[IteratorType],
        body: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Generic;

    /// A named op with its body. `attrs` are set first, so they may choose that.
    ///
    /// # Panics
    /// If the op is not a named one, or has no body for operands of these types.
    fn named(&mut self, def: &'static OpDef, inputs: &[Value], output: Value, attrs: &[(Key, Attr)]) -> Op;

    /// Sets every element of `output` to `value`. Returns the new tensor, or the memref.
    fn fill(&mut self, value: Value, output: Value) -> Value;

    /// Copies the elements of `input` to `output`. Returns the new tensor, or the memref.
    fn linalg_copy(&mut self, input: Value, output: Value) -> Value;

    /// Replaces a structured op with the generic op that does the same, unless it is one.
    fn generalize(&mut self, form: &Structured) -> Generic;
}

fn tensor_types(m: &Module, outputs: &[Value]) -> Types {
    outputs.iter().map(|&output| m.ty(output)).filter(|&ty| m.is_tensor(ty)).collect()
}

impl LinalgBuild for Builder<'_> {
    fn generic(
        &mut self,
        inputs: &[Value],
        outputs: &[Value],
        maps: &[AffineMap],
        iterators: &[IteratorType],
        body: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Generic {
        let op = Generic::build(self, inputs, outputs, maps.to_vec(), iterators.to_vec(), &tensor_types(self, outputs));
        let elements: Types = inputs.iter().chain(outputs).map(|&operand| element_of(self, self.ty(operand))).collect();
        self.fill_region(op.region(self), &elements, |b, elements| {
            let yielded = body(b, elements);
            Yield::build(b, &yielded);
        });
        op
    }

    fn named(&mut self, def: &'static OpDef, inputs: &[Value], output: Value, attrs: &[(Key, Attr)]) -> Op {
        let payload = def.interface::<Form>().and_then(|form| form.payload).expect("a named op has a payload");
        let op = self.build_parts(def, &[inputs, &[output]], &[], &[], &[&tensor_types(self, &[output])]);
        attrs.iter().for_each(|&(key, attr)| self.set_attr(op, key, attr));
        let attr = |wanted| attrs.iter().find(|(key, _)| *key == wanted).map(|&(_, attr)| attr);
        let (region, types) = (self.region(op, 0), self.operand_types(op));
        payload.build(self, region, &types, attr).unwrap_or_else(|refusal| panic!("'{}' {refusal}", def.name));
        op
    }

    fn fill(&mut self, value: Value, output: Value) -> Value {
        let op = self.named(Fill::DEF, &[value], output, &[]);
        self.results(op).next().unwrap_or(output)
    }

    fn linalg_copy(&mut self, input: Value, output: Value) -> Value {
        let op = self.named(CopyOp::DEF, &[input], output, &[]);
        self.results(op).next().unwrap_or(output)
    }

    fn generalize(&mut self, form: &Structured) -> Generic {
        if let Some(generic) = self.cast::<Generic>(form.op) {
            return generic;
        }
        self.go_before(form.op);
        let (maps, iterators, types) = (form.maps.clone(), form.iterators.to_vec(), self.result_types(form.op));
        let generic = Generic::build(self, &form.inputs, &form.outputs, maps, iterators, &types);
        let region = generic.region(self);
        self.move_block(form.body, region, None);
        self.replace_with(form.op, generic);
        generic
    }
}
