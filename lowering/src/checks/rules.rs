//! Which checks each op gets. An op that deals with memory and has no rule is refused, so that a new one cannot go
//! unchecked by oversight.

use spirula_dialects::interfaces::{Call, RegionFlow};
use spirula_dialects::{arith, func, gpu, memref, rt, scf, ub, vector};
use spirula_ir::prelude::*;

use super::{accesses, divisions, layouts};

/// How an op is kept from going wrong. An op of your own dialect lists one among its interfaces, as in
/// `interfaces: &[&CheckRule::Checked(check_peek)]`.
#[derive(Clone, Copy, Debug)]
pub enum CheckRule {
    /// The function builds the op's `rt.check`s. The builder stands before the op.
    Checked(fn(&mut Builder, Op)),
    /// The op is safe with any operands, for this reason.
    Exempt(&'static str),
}

impl CheckRule {
    /// The rule of a built-in op, or the one that an op declares.
    pub fn of(m: &Module, op: Op) -> Option<CheckRule> {
        let built_in = || checks_of(m, op).map(Self::Checked).or_else(|| exemption_of(m.kind(op)).map(Self::Exempt));
        m.def(op).interface().copied().or_else(built_in)
    }
}

fn checks_of(m: &Module, op: Op) -> Option<fn(&mut Builder, Op)> {
    Some(match m.kind(op) {
        memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND | memref::GenericAtomicRmw::KIND => {
            accesses::check_element
        }
        rt::CompareExchange::KIND => accesses::check_exchange,
        vector::Load::KIND | vector::Store::KIND => accesses::check_vector,
        vector::MaskedLoad::KIND
        | vector::MaskedStore::KIND
        | vector::CompressStore::KIND
        | vector::Gather::KIND
        | vector::Scatter::KIND => accesses::check_masked,
        gpu::SubgroupMmaLoadMatrix::KIND | gpu::SubgroupMmaStoreMatrix::KIND => accesses::check_matrix,
        memref::Copy::KIND | gpu::Memcpy::KIND => accesses::check_copy,
        memref::Alloc::KIND | memref::Alloca::KIND | memref::Realloc::KIND | gpu::Alloc::KIND => {
            layouts::check_allocation
        }
        memref::Dim::KIND => layouts::check_dimension,
        memref::Cast::KIND => layouts::check_cast,
        memref::SubView::KIND
        | memref::ReinterpretCast::KIND
        | memref::View::KIND
        | memref::Reshape::KIND
        | memref::ExpandShape::KIND
        | memref::CollapseShape::KIND
        | vector::TypeCast::KIND => layouts::check_view,
        memref::ExtractStridedMetadata::KIND => layouts::check_base_buffer,
        _ if divisions::may_be_undefined_division(m, op) => divisions::check_division,
        _ => return None,
    })
}

fn exemption_of(kind: OpKind) -> Option<&'static str> {
    Some(match kind {
        memref::Dealloc::KIND | gpu::Dealloc::KIND => "the runtime checks each free",
        gpu::Memset::KIND => "it writes the elements of a memref, which all lie in its allocation",
        memref::Prefetch::KIND | gpu::HostRegister::KIND | gpu::HostUnregister::KIND => "it accesses no element",
        memref::GetGlobal::KIND | gpu::DynamicSharedMemory::KIND => "its result spans one whole allocation",
        memref::Transpose::KIND | memref::MemorySpaceCast::KIND => "its result has the elements of its operand",
        memref::AssumeAlignment::KIND | memref::DistinctObjects::KIND => "no check or access relies on its promise",
        ub::Poison::KIND => "a memref that is poison is refused if it is used",
        arith::Select::KIND
        | func::CallIndirect::KIND
        | gpu::LaunchFunc::KIND
        | memref::AllocaScope::KIND
        | scf::ExecuteRegion::KIND
        | scf::Parallel::KIND
        | scf::Reduce::KIND => "it only hands memrefs on",
        _ => return None,
    })
}

/// Whether an op may touch memory, or make a memref whose type is not true to its allocation.
pub(super) fn needs_rule(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    if def.traits.intersects(Traits::READS | Traits::WRITES | Traits::ALLOCATES | Traits::FREES) {
        return true;
    }
    let is_memref = |value| m.is_memref(m.ty(value));
    let may_access = || !def.traits.contains(Traits::NO_EFFECTS) && m.operands(op).iter().copied().any(is_memref);
    let is_control_flow =
        || def.branch.is_some() || def.interface::<Call>().is_some() || RegionFlow::of(m, op).is_some();
    (m.results(op).any(is_memref) || may_access()) && !is_control_flow()
}
