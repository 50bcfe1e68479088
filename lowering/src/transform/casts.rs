//! `reconcile-unrealized-casts`.

use spirula_ir::builtin::UnrealizedConversionCast as Cast;
use spirula_ir::prelude::*;

/// Replaces each chain of conversion casts that ends in the types it started from with its inputs,
/// and removes the casts that are then unused.
pub fn reconcile_casts(m: &mut Module, root: Op) -> Result<()> {
    // Casts in a graph region can form a cycle.
    const MAX_CHAIN: usize = 256;
    let mut casts = m.find_all::<Cast>(root);
    for &cast in &casts {
        let types = m.result_types(cast);
        let mut chain = std::iter::successors(Some(cast), |&cast| feeding_cast(m, cast)).take(MAX_CHAIN);
        if let Some(start) = chain.find(|&start| m.operand_types(start) == types) {
            m.results(cast).zip(start.inputs(m)).for_each(|(result, input)| m.replace_all_uses(result, input));
        }
    }
    while let Some(cast) = casts.pop() {
        if !m.is_erased(cast) && !m.has_used_results(cast) {
            casts.extend(m.operands(cast).iter().filter_map(|&input| m.defined_by::<Cast>(input)));
            m.erase(cast);
        }
    }
    Ok(())
}

/// The cast whose results are exactly the inputs of this one.
fn feeding_cast(m: &Module, cast: Cast) -> Option<Cast> {
    let earlier = m.defined_by::<Cast>(*m.operands(cast).first()?)?;
    m.results(earlier).eq(m.operands(cast).iter().copied()).then_some(earlier)
}
