//! Memory that a device owns.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::Result;

/// Memory on a device. Both methods wait for the copy; the caller has waited for any launch that
/// uses the memory.
pub trait Memory: Any + Send + Sync {
    /// Copies `bytes` in, from `offset` on.
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    /// Fills `bytes` with what lies from `offset` on.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Where it lies, if the host can address it.
    fn host_addresses(&self) -> Option<Range<usize>> {
        None
    }
}

/// Memory that only its device can address.
#[derive(Clone)]
pub(crate) struct Resident {
    /// The address of that device, which tells it from all others while it is borrowed.
    pub device: usize,
    pub memory: Arc<dyn Memory>,
}
