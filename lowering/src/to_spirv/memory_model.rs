//! Moves a shader to Vulkan's memory model, which cooperative matrices need.
//!
//! There a barrier orders only the accesses that are marked as not private, and only if it says that it makes them
//! available and visible.

use spirula_dialects::spirv::{self, Enumerant, MemoryAccess, MemoryModel, MemorySemantics, Scope, StorageClass};
use spirula_ir::prelude::*;

/// Changes a module of the `GLSL450` model that has no `Coherent` variables yet.
pub(super) fn adopt_vulkan_model(m: &mut Module, module: spirv::SpirvModule) {
    let (model, shared) = (MemoryModel::Vulkan.to_attr(m), MemoryAccess::NON_PRIVATE_POINTER.to_attr(m));
    m.set_attr(module, key!("memory_model"), model);
    m.walk(module, |m, op| {
        let flags = match m.kind(op) {
            spirv::Load::KIND | spirv::Store::KIND => key!("memory_access"),
            spirv::KhrCooperativeMatrixLoad::KIND | spirv::KhrCooperativeMatrixStore::KIND => key!("memory_operand"),
            _ => return restate_ordering(m, op),
        };
        let storage = spirv::as_pointer(m, m.ty(m.operand(op, 0))).map(|pointer| pointer.storage);
        if matches!(storage, Some(StorageClass::StorageBuffer | StorageClass::Workgroup)) {
            m.set_attr(op, flags, shared);
        }
    });
}

fn restate_ordering(m: &mut Module, op: Op) {
    for slot in 0..m.slots(op).len() {
        let Some(attr) = m.slot(op, slot) else { continue };
        // This model's name for what the older one calls the device.
        let restated = if Scope::from_attr(m, attr) == Some(Scope::Device) {
            Scope::QueueFamily.to_attr(m)
        } else if let Some(semantics) = MemorySemantics::from_attr(m, attr) {
            let halves = [
                (MemorySemantics::RELEASE, MemorySemantics::MAKE_AVAILABLE),
                (MemorySemantics::ACQUIRE, MemorySemantics::MAKE_VISIBLE),
            ];
            let own = halves.into_iter().filter(|half| semantics.intersects(half.0 | MemorySemantics::ACQUIRE_RELEASE));
            own.fold(semantics, |all, half| all | half.1).to_attr(m)
        } else {
            continue;
        };
        m.set_slot(op, slot, Some(restated));
    }
}
