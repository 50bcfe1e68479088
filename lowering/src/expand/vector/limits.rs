//! The vectors that no target takes. They are refused before any work is spent on them.

use spirula_dialects::vector::{self, CombiningKind};
use spirula_ir::prelude::*;

/// The most lanes that one vector may have. Every lane costs code, as vectors live in registers.
pub const MAX_LANES: i64 = 16_384;

/// The most products that one `vector.contract` may form.
pub const MAX_PRODUCTS: i64 = 1 << 20;

/// The most pieces that splitting may cut the vectors of one module into.
pub const MAX_PIECES: usize = 1 << 22;

const SCALABLE: &str = "scalable vectors are not supported";
const USE_FIXED: &str = "use vectors of a fixed length, such as vector<4xf32> for vector<[4]xf32>";

/// Why no target takes the type, and what to do about it.
fn objection(m: &Module, ty: Type) -> Option<(String, &'static str)> {
    let ty = if m.is_memref(ty) { m.element_type(ty) } else { ty };
    let vector = m.as_vector(ty)?;
    if vector.scalable != 0 {
        Some((format!("{SCALABLE}, and {} is one", m.show(ty)), USE_FIXED))
    } else if vector.lanes() > MAX_LANES {
        let message = format!("{} has more than the {MAX_LANES} lanes that a vector may have", m.show(ty));
        Some((message, "keep the data in a memref, and loop over it with smaller vectors"))
    } else {
        None
    }
}

/// Checks every vector under `root`.
pub(super) fn check_vectors(m: &Module, root: Op) -> Result<()> {
    if let Some(&scale) = m.find_all::<vector::VectorScale>(root).first() {
        return Err(Diagnostic::error(m.loc(scale), SCALABLE).help(USE_FIXED));
    }
    if m.all_types().all(|ty| objection(m, ty).is_none()) {
        return Ok(());
    }
    for op in std::iter::once(root).chain(m.descendants(root)) {
        let blocks = m.regions(op).iter().flat_map(|&region| m.blocks(region));
        let values = m.results(op).chain(blocks.flat_map(|block| m.arguments(block).iter().copied()));
        let signature = m.attr(op, key!("function_type")).and_then(|attr| m.as_function(m.as_type(attr)?));
        let declared = signature.into_iter().flat_map(|it| it.inputs.iter().chain(&it.results).copied());
        if let Some((message, advice)) = values.map(|value| m.ty(value)).chain(declared).find_map(|ty| objection(m, ty))
        {
            return Err(Diagnostic::error(m.loc(op), message).help(advice));
        }
    }
    Ok(())
}

/// Checks that `arith` can compute with the lanes of a value.
pub(super) fn check_arithmetic(m: &Module, op: Op, value: Value) -> Result<()> {
    let element = m.element_type(m.ty(value));
    let is_plain = m.is_signless(element) || !m.is_integer(element);
    ensure!(m, op, is_plain, "can be compiled only on signless integers, not on {}", m.show(element));
    Ok(())
}

/// Checks that `arith` can combine the lanes of a value in this way.
pub(super) fn check_combination(m: &Module, op: Op, kind: CombiningKind, value: Value) -> Result<()> {
    check_arithmetic(m, op, value)?;
    kind.verify(m, op, value)
}
