//! Makes the loads atomic that may run beside an atomic update of their word.
//!
//! Vulkan counts a plain one as a data race. Race-free programs get such loads from the lowering: of a
//! narrow element whose neighbour is being stored, and of the first guess of a compare-and-swap loop.

use rustc_hash::FxHashSet;
use spirula_dialects::spirv::{self, Enumerant, MemorySemantics, Scope};
use spirula_ir::prelude::*;

/// The atomics with which the lowering does those two things.
const UPDATES: [OpKind; 2] = [spirv::AtomicAnd::KIND, spirv::AtomicCompareExchange::KIND];

/// Rewrites each load from a variable that is updated so. MLIR 22 cannot read the result.
pub(super) fn make_racing_loads_atomic(m: &mut Module, module: spirv::SpirvModule) {
    let (mut variables, mut loads) = (FxHashSet::default(), Vec::new());
    for atomic in m.find_kinds(module, UPDATES) {
        let Some(element) = m.defined_by::<spirv::AccessChain>(m.operand(atomic, 0)) else { continue };
        let variable = m.operand(element, 0);
        if let Some(scope) = m.slot(atomic, 0).and_then(|scope| Scope::from_attr(m, scope))
            && variables.insert(variable)
        {
            let pointers = m.users(variable).flat_map(|user| m.results(user));
            let own = pointers.flat_map(|pointer| m.users(pointer)).filter_map(|user| m.cast::<spirv::Load>(user));
            loads.extend(own.map(|load| (load, scope)));
        }
    }
    for (load, scope) in loads {
        let b = &mut Builder::before(m, load);
        let atomic = spirv::AtomicLoad::build(b, load.ptr(b), scope, MemorySemantics::RELAXED);
        b.replace_with(load, atomic);
    }
}
