//! Constants, and the ops that only move scalars about.

use std::ops::Range;

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::spirv::{self, StructType};
use spirula_ir::prelude::*;

use super::layout::{Layout, scalar_count};
use super::{Raiser, Subgroup};

/// The value at a position that is known only at run time; the first if there is no such position.
pub fn pick(b: &mut Builder, values: &[Value], position: Value) -> Value {
    (1..).zip(&values[1..]).fold(values[0], |picked, (at, &value)| {
        let is_it = b.with_const(CmpIPredicate::Eq, position, at);
        b.select(is_it, value, picked)
    })
}

/// Which scalars of a composite lie at a path of indices. Past those that a lane holds of a cooperative matrix, the last.
fn span(m: &Module, composite: Type, indices: &[i64], subgroup: Subgroup) -> Range<usize> {
    let step = |(layout, start): (Layout, i64), &index: &i64| {
        let (part, offset) = match m.type_as::<StructType>(layout.ty) {
            Some(structure) => layout.member(m, structure, index as usize),
            None => layout.element(m).map(|(element, stride)| (element, index * stride)),
        }
        .expect("the composite has been raised");
        (part, start + offset)
    };
    let (part, start) = indices.iter().fold((Layout::packed(composite, subgroup), 0), step);
    let count = scalar_count(m, part.ty, subgroup);
    let start = start.min(scalar_count(m, composite, subgroup) - count);
    start as usize..(start + count) as usize
}

/// The bits of a constant's scalars. A splat has one for all.
fn numbers(m: &Module, value: Attr, ty: Type, subgroup: Subgroup, found: &mut Vec<u128>) -> Option<()> {
    let count = scalar_count(m, ty, subgroup) as usize;
    match (m.splat_bits(value), m.as_dense(value)) {
        (Some(bits), _) => found.extend(std::iter::repeat_n(bits, count)),
        (_, Some(dense)) => found.extend((0..count).map(|at| dense.bits(at))),
        _ => m
            .as_array(value)?
            .iter()
            .try_for_each(|&part| numbers(m, part, spirv::component_type(m, ty, 0)?, subgroup, found))?,
    }
    Some(())
}

/// The scalars of a type that has `value` at whatever depth fits it; `None` if the value is sparse.
fn constant(b: &mut Builder, value: Attr, ty: Type, types: &[Type], subgroup: Subgroup) -> Option<Values> {
    let mut depths = std::iter::successors(Some(ty), |&ty| spirv::component_type(b, ty, 0));
    let (fitting, mut bits) = (depths.find(|&ty| spirv::is_value_of(b, value, ty))?, Vec::new());
    numbers(b, value, fitting, subgroup, &mut bits)?;
    let scalars: Vec<_> = types.iter().copied().zip(bits.into_iter().cycle()).collect();
    let runs = scalars.chunk_by(|a, b| a == b);
    Some(runs.flat_map(|run| std::iter::repeat_n(b.const_bits(run[0].0, run[0].1), run.len())).collect())
}

pub fn zeros(b: &mut Builder, types: &[Type]) -> Values {
    types.chunk_by(|a, b| a == b).flat_map(|run| std::iter::repeat_n(b.const_zero(run[0]), run.len())).collect()
}

impl Raiser<'_> {
    /// The default value of a specialization constant.
    pub(super) fn spec_constant(&mut self, op: Op, name: Name) -> Result<Values> {
        let symbol = self.symbols.get(name).expect("the module is verified");
        let ty = spirv::spec_constant_type(&self.b, symbol).expect("the module is verified");
        let types = self.scalar_types(op, ty)?;
        let parts = match self.b.kind(symbol) {
            spirv::SpecConstant::KIND => {
                let value = spirv::SpecConstant(symbol).default_value(&self.b);
                return Ok(constant(&mut self.b, value, ty, &types, self.subgroup).expect("the default is a number"));
            }
            spirv::SpecConstantExpression::KIND => {
                let value = spirv::SpecConstantExpression(symbol).default_value(&self.b);
                return Ok(constant(&mut self.b, value, ty, &types, self.subgroup)
                    .expect("the default is a number or a vector"));
            }
            spirv::SpecConstantComposite::KIND => spirv::SpecConstantComposite(symbol).constituents(&self.b),
            _ => vec![spirv::ExtSpecConstantCompositeReplicate(symbol).constituent(&self.b)],
        };
        let parts = parts.into_iter().map(|part| self.spec_constant(op, part)).collect::<Result<Vec<_>>>()?;
        Ok(parts.iter().flatten().copied().cycle().take(types.len()).collect())
    }
}

/// The scalars of an op's result, which have `types`, if it computes nothing.
pub fn raise(b: &mut Builder, op: Op, x: &[Values], types: &[Type], subgroup: Subgroup) -> Option<Values> {
    let ty = b.ty(b.results(op).get(0)?);
    let all = || x.iter().flatten().copied().collect::<Values>();
    Some(match b.kind(op) {
        spirv::Constant::KIND => constant(b, spirv::Constant(op).value(b), ty, types, subgroup)?,
        spirv::ExtConstantCompositeReplicate::KIND => {
            constant(b, spirv::ExtConstantCompositeReplicate(op).value(b), ty, types, subgroup)?
        }
        spirv::Undef::KIND => zeros(b, types),
        // A cooperative matrix is filled with one value too.
        spirv::CompositeConstruct::KIND | spirv::CopyLogical::KIND | spirv::ExtCompositeConstructReplicate::KIND => {
            all().iter().copied().cycle().take(types.len()).collect()
        }
        spirv::CompositeExtract::KIND => {
            x[0][span(b, b.ty(b.operand(op, 0)), &spirv::CompositeExtract(op).indices(b), subgroup)].into()
        }
        spirv::CompositeInsert::KIND => {
            let mut whole = x[1].clone();
            whole[span(b, ty, &spirv::CompositeInsert(op).indices(b), subgroup)].copy_from_slice(&x[0]);
            whole
        }
        spirv::VectorShuffle::KIND => {
            let lanes = all();
            spirv::VectorShuffle(op).components(b).iter().map(|&lane| lanes[lane.max(0) as usize]).collect()
        }
        spirv::VectorExtractDynamic::KIND => smallvec![pick(b, &x[0], x[1][0])],
        spirv::VectorInsertDynamic::KIND => {
            let insert = |(at, &old): (i64, &Value)| {
                let is_it = b.with_const(CmpIPredicate::Eq, x[2][0], at);
                b.select(is_it, x[1][0], old)
            };
            (0..).zip(&x[0]).map(insert).collect()
        }
        _ => return None,
    })
}
