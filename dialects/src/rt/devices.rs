//! What host code tells the runtime for the sake of a device with its own memory.

use spirula_ir::prelude::*;

ops! {
    OPS;

    /// Host code is about to read, or to write, the allocation that a buffer lies in. Until the
    /// next launch or copy, the host has its current contents.
    HostAccess = "rt.host_access" (buffer: MEMREF) flags(writes)
        { syntax: "$buffer (`writes` $writes^)? attr-dict `:` type($buffer)" }
}
