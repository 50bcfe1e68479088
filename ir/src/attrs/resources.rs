//! Large constants that a module keeps apart from its attributes, which name them as `dense_resource<key>`.

use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::{Attr, AttrData};
use crate::{Diagnostic, Loc, Module, Name, Op, Result, Type};

/// The key that stands for a constant that the printer left out.
pub(crate) const ELIDED: &str = "__elided__";

/// Bytes that never change. Clones share them.
#[derive(Clone)]
pub struct Blob(Arc<Storage>);

struct Storage {
    /// Padding, and then the bytes.
    padded: Vec<u8>,
    start: usize,
}

impl Blob {
    /// The address of a blob from [`Blob::aligned`] is a multiple of this, which suits any vector.
    pub const ALIGNMENT: usize = 64;

    /// A blob of `length` bytes, which `fill` gets as zeros.
    pub fn aligned(length: usize, fill: impl FnOnce(&mut [u8])) -> Blob {
        let mut padded = vec![0; length + Blob::ALIGNMENT];
        let start = padded.as_ptr().addr().wrapping_neg() % Blob::ALIGNMENT;
        padded.truncate(start + length);
        fill(&mut padded[start..]);
        Blob(Arc::new(Storage { padded, start }))
    }
}

/// Takes the bytes where they are, so they may have any alignment.
impl From<Vec<u8>> for Blob {
    fn from(padded: Vec<u8>) -> Blob {
        Blob(Arc::new(Storage { padded, start: 0 }))
    }
}

impl Deref for Blob {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.padded[self.0.start..]
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Blob) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes)", self.len())
    }
}

#[derive(Clone)]
pub(crate) struct Resource {
    pub data: Blob,
    /// What the text states, and is printed again.
    pub alignment: u32,
}

impl Module {
    /// The data of a `dense_resource`, if the module has it. What was parsed is [aligned](Blob::aligned).
    pub fn resource(&self, key: Name) -> Option<&Blob> {
        self.resources.get(&key).map(|resource| &resource.data)
    }

    /// A `dense_resource` constant of a shaped type, under a new key that starts with `stem`.
    pub fn add_resource(&mut self, stem: &str, ty: Type, data: Blob) -> Attr {
        let candidates = (self.resources.len()..).map(|number| format!("{stem}_{number}"));
        let unused =
            { candidates }.find(|key| self.find_name(key).is_none()).expect("there are more numbers than names");
        let key = self.name(unused);
        self.resources.insert(key, Resource { data, alignment: Blob::ALIGNMENT as u32 });
        self.intern_attr(AttrData::Resource { ty, key })
    }

    /// Lets go of a resource's data. No op may use it afterwards.
    pub fn remove_resource(&mut self, key: Name) -> Option<Blob> {
        self.resources.remove(&key).map(|resource| resource.data)
    }

    /// Checks that each resource that an op inside `root` holds has data that fits its type. The verifier
    /// does not ask that, as a text with no data can still be transformed.
    pub fn require_resources(&self, root: Op) -> Result<()> {
        if self.attrs.handles().all(|attr| self.resource_error(attr, Loc::UNKNOWN).is_none()) {
            return Ok(());
        }
        let error_at = |op| self.slots(op).iter().flatten().find_map(|&attr| self.resource_error(attr, self.loc(op)));
        self.descendants(root).find_map(error_at).map_or(Ok(()), Err)
    }

    #[inline]
    fn resource_error(&self, attr: Attr, loc: Loc) -> Option<Diagnostic> {
        let AttrData::Resource { ty, key } = *self.attr_data(attr) else { return None };
        let name = self.str(key);
        let Some(data) = self.resource(key) else {
            let advice = match name {
                ELIDED => "this text was printed without its large constants; print it again in full",
                _ => "its data belongs in the `dialect_resources` section at the end of the file",
            };
            return Some(Diagnostic::error(loc, format!("the resource '{name}' is missing")).help(advice));
        };
        let wanted = self.dense_stride(self.element_type(ty))? as u128 * self.element_count(ty)? as u128;
        let mismatch =
            || format!("the resource '{name}' has {} bytes, but {} takes {wanted}", data.len(), self.show(ty));
        (data.len() as u128 != wanted).then(|| Diagnostic::error(loc, mismatch()))
    }
}
