//! Constants, and the ops that only move scalars about.

use std::ops::Range;

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::spirv::{self, StructType};
use spirula_ir::prelude::*;

use super::Raiser;
use super::layout::{Layout, scalar_count};

/// The value at a position that is known only at run time; the first if there is no such position.
pub fn pick(b: &mut Builder, values: &[Value], position: Value) -> Value {
    (1..).zip(&values[1..]).fold(values[0], |picked, (at, &value)| {
        let is_it = b.with_const(CmpIPredicate::Eq, position, at);
        b.select(is_it, value, picked)
    })
}

/// Which scalars of a composite lie at a path of indices.
fn span(m: &Module, composite: Type, indices: &[i64]) -> Range<usize> {
    let step = |(layout, start): (Layout, i64), &index: &i64| {
        let (part, offset) = match m.type_as::<StructType>(layout.ty) {
            Some(structure) => layout.member(m, structure, index as usize),
            None => layout.element(m).map(|(element, stride)| (element, index * stride)),
        }
        .expect("the composite has been raised");
        (part, start + offset)
    };
    let (part, start) = indices.iter().fold((Layout::packed(composite), 0), step);
    start as usize..(start + scalar_count(m, part.ty)) as usize
}

/// The bits of a constant's scalars. A splat has one for all.
fn numbers(m: &Module, value: Attr, ty: Type, found: &mut Vec<u128>) -> Option<()> {
    let count = scalar_count(m, ty) as usize;
    match (m.splat_bits(value), m.as_dense(value)) {
        (Some(bits), _) => found.extend(std::iter::repeat_n(bits, count)),
        (_, Some(dense)) => found.extend((0..count).map(|at| dense.bits(at))),
        _ => {
            m.as_array(value)?.iter().try_for_each(|&part| numbers(m, part, spirv::component_type(m, ty, 0)?, found))?
        }
    }
    Some(())
}

impl Raiser<'_> {
    /// The scalars of a type that has `value` at whatever depth fits it.
    fn constant(&mut self, op: Op, value: Attr, ty: Type) -> Result<Values> {
        let (types, m, mut bits) = (self.scalar_types(op, ty)?, &self.b, Vec::new());
        let mut depths = std::iter::successors(Some(ty), |&ty| spirv::component_type(m, ty, 0));
        let fitting = depths.find(|&ty| spirv::is_value_of(m, value, ty));
        fitting
            .and_then(|ty| numbers(m, value, ty, &mut bits))
            .ok_or_else(|| self.unsupported(op, "sparse constants"))?;
        let scalars: Vec<_> = types.into_iter().zip(bits.into_iter().cycle()).collect();
        let runs = scalars.chunk_by(|a, b| a == b);
        Ok(runs.flat_map(|run| std::iter::repeat_n(self.b.const_bits(run[0].0, run[0].1), run.len())).collect())
    }

    /// The default value of a specialization constant.
    pub(super) fn spec_constant(&mut self, op: Op, name: Name) -> Result<Values> {
        let symbol = self.symbols.get(name).expect("the module is verified");
        let ty = spirv::spec_constant_type(&self.b, symbol).expect("the module is verified");
        let count = self.scalar_types(op, ty)?.len();
        let parts = match self.b.kind(symbol) {
            spirv::SpecConstant::KIND => {
                return self.constant(op, spirv::SpecConstant(symbol).default_value(&self.b), ty);
            }
            spirv::SpecConstantComposite::KIND => spirv::SpecConstantComposite(symbol).constituents(&self.b),
            _ => vec![spirv::ExtSpecConstantCompositeReplicate(symbol).constituent(&self.b)],
        };
        let parts = parts.into_iter().map(|part| self.spec_constant(op, part)).collect::<Result<Vec<_>>>()?;
        Ok(parts.iter().flatten().copied().cycle().take(count).collect())
    }

    /// Raises an op if it computes nothing.
    pub(super) fn composite_op(&mut self, op: Op) -> Result<Option<Values>> {
        let Some(ty) = self.b.results(op).get(0).map(|result| self.b.ty(result)) else { return Ok(None) };
        let operands = Values::from_slice(self.b.operands(op));
        Ok(Some(match self.b.kind(op) {
            spirv::Constant::KIND => self.constant(op, spirv::Constant(op).value(&self.b), ty)?,
            spirv::ExtConstantCompositeReplicate::KIND => {
                self.constant(op, spirv::ExtConstantCompositeReplicate(op).value(&self.b), ty)?
            }
            spirv::ReferenceOf::KIND => self.spec_constant(op, spirv::ReferenceOf(op).spec_const(&self.b))?,
            spirv::Undef::KIND => self.zeros(op, ty)?,
            spirv::CompositeConstruct::KIND | spirv::CopyLogical::KIND => {
                self.result_types(op).and(self.concatenated(op, &operands))?
            }
            spirv::CompositeExtract::KIND => {
                let all = self.operand(op, 0)?;
                all[span(&self.b, self.b.ty(operands[0]), &spirv::CompositeExtract(op).indices(&self.b))].into()
            }
            spirv::CompositeInsert::KIND => {
                let (part, mut all) = (self.operand(op, 0)?, self.operand(op, 1)?);
                all[span(&self.b, ty, &spirv::CompositeInsert(op).indices(&self.b))].copy_from_slice(&part);
                all
            }
            spirv::VectorShuffle::KIND => {
                let lanes = self.concatenated(op, &operands)?;
                spirv::VectorShuffle(op).components(&self.b).iter().map(|&lane| lanes[lane.max(0) as usize]).collect()
            }
            spirv::VectorExtractDynamic::KIND => {
                let (lanes, position) = (self.operand(op, 0)?, self.operand(op, 1)?[0]);
                smallvec![pick(&mut self.b, &lanes, position)]
            }
            spirv::VectorInsertDynamic::KIND => {
                let (lanes, new, position) = (self.operand(op, 0)?, self.operand(op, 1)?[0], self.operand(op, 2)?[0]);
                let insert = |(at, old)| {
                    let is_it = self.b.with_const(CmpIPredicate::Eq, position, at);
                    self.b.select(is_it, new, old)
                };
                (0..).zip(lanes).map(insert).collect()
            }
            _ => return Ok(None),
        }))
    }
}
