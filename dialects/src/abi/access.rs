//! What a kernel does with a buffer.

use spirula_ir::{Module, Traits, Value};

use super::Access;
use crate::spirv;

impl Access {
    /// What the ops that use `buffer`, or a view of it, may do to it. A buffer that is handed on in
    /// any other way counts as read and written.
    pub fn of(m: &Module, buffer: Value) -> Self {
        let mut access = Self::default();
        let mut views = vec![buffer];
        while let Some(view) = views.pop() {
            for user in m.users(view) {
                let (reads, writes) = (m.has(user, Traits::READS), m.has(user, Traits::WRITES));
                let buffers = m.operands(user).iter().filter(|&&operand| m.is_memref(m.ty(operand)));
                if access == Self::READ_WRITE {
                    return access;
                } else if reads || writes {
                    access.read |= reads;
                    access.write |= writes;
                } else if m.has(user, Traits::NO_EFFECTS) && !m.has(user, Traits::TERMINATOR) && buffers.count() == 1 {
                    views.extend(m.results(user).filter(|&result| m.is_memref(m.ty(result))));
                } else {
                    return Self::READ_WRITE;
                }
            }
        }
        access
    }

    /// What `spirv` ops do through a pointer, and through those to its parts. Decorations such as
    /// `NonWritable` are not trusted.
    pub fn through_pointer(m: &Module, pointer: Value) -> Self {
        let (mut access, mut pending) = (Self::default(), vec![pointer]);
        while let Some(pointer) = pending.pop() {
            for user in m.users(pointer) {
                match m.kind(user) {
                    _ if access == Self::READ_WRITE => return access,
                    spirv::AccessChain::KIND | spirv::PtrAccessChain::KIND | spirv::InBoundsPtrAccessChain::KIND => {
                        pending.push(m.result(user, 0));
                    }
                    spirv::ArrayLength::KIND => {}
                    spirv::Load::KIND | spirv::KhrCooperativeMatrixLoad::KIND => access.read = true,
                    spirv::KhrCooperativeMatrixStore::KIND => access.write = true,
                    spirv::Store::KIND if m.operand(user, 1) != pointer => access.write = true,
                    _ => return Self::READ_WRITE,
                }
            }
        }
        access
    }
}
