//! The products of cooperative matrices that a device has.

use ash::{khr, vk};
use spirula_dialects::spirv::{CooperativeMatrixProperties, Scope};
use spirula_ir::Type;

use super::Doing;
use super::instance::Instance;
use crate::Result;

/// Those that a subgroup computes, in types that `!gpu.mma_matrix` has. A product of integers is listed, as signless,
/// if the device has it both signed and unsigned.
///
/// # Safety
///
/// The device must be the instance's, and have `VK_KHR_cooperative_matrix`.
pub(super) unsafe fn products(
    instance: &Instance,
    device: vk::PhysicalDevice,
) -> Result<Vec<CooperativeMatrixProperties>> {
    use vk::ComponentTypeKHR as Component;
    let extension = khr::cooperative_matrix::Instance::new(&instance.loader, &instance.functions);
    // SAFETY: the caller's promise.
    let listed = unsafe { extension.get_physical_device_cooperative_matrix_properties(device) };
    let listed = listed.doing("list its matrix products")?;
    let with_integers = |byte: Component, word: Component| {
        let types = [
            (Component::FLOAT16, Type::F16),
            (Component::FLOAT32, Type::F32),
            (Component::FLOAT64, Type::F64),
            (byte, Type::I8),
            (word, Type::I32),
        ];
        let ty = |component| types.iter().find(|known| known.0 == component).map(|known| known.1);
        let product = |it: &vk::CooperativeMatrixPropertiesKHR| {
            Some(CooperativeMatrixProperties {
                m_size: it.m_size.try_into().ok()?,
                n_size: it.n_size.try_into().ok()?,
                k_size: it.k_size.try_into().ok()?,
                a_type: ty(it.a_type)?,
                b_type: ty(it.b_type)?,
                c_type: ty(it.c_type)?,
                result_type: ty(it.result_type)?,
                acc_sat: it.saturating_accumulation == vk::TRUE,
                scope: (it.scope == vk::ScopeKHR::SUBGROUP).then_some(Scope::Subgroup)?,
            })
        };
        Vec::from_iter(listed.iter().filter_map(product))
    };
    let (mut signed, unsigned) =
        (with_integers(Component::SINT8, Component::SINT32), with_integers(Component::UINT8, Component::UINT32));
    signed.retain(|product| unsigned.contains(product));
    Ok(signed)
}
