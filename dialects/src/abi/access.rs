//! What a kernel does with a buffer.

use spirula_ir::{Module, Traits, Value};

use super::Access;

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
                if reads || writes {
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
}
