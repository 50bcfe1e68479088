//! Puts compiled routines into executable memory, and frees it again.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use cranelift_codegen::ir::{LibCall, Signature};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{ArenaMemoryProvider, BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{FuncId, Module, ModuleReloc, ModuleResult};
use spirula_ir::Error;

/// Routines start on a cache line, so that their speed does not depend on their neighbours.
const ROUTINE_ALIGNMENT: usize = 64;
/// The most that the linker adds to a routine for a call whose target may be out of reach.
const VENEER_BYTES: usize = 24;

/// A routine's machine code, not yet at an address.
pub(super) struct Object {
    pub bytes: Vec<u8>,
    pub relocations: Vec<ModuleReloc>,
}

/// Executable memory, which is unmapped when this is dropped.
pub(super) struct Image {
    // The mutex is never locked: it only shares a module that nothing touches before the drop.
    module: ManuallyDrop<Mutex<JITModule>>,
}

impl Image {
    /// Links `objects`, and gives the addresses of those at the `wanted` positions.
    pub(super) fn link(
        isa: &OwnedTargetIsa,
        objects: &[Object],
        wanted: &[usize],
    ) -> Result<(Self, Vec<*const u8>), Error> {
        let failed = |reason: &dyn std::fmt::Display| Error::new(format!("cannot map the generated code: {reason}"));
        let mut builder = JITBuilder::with_isa(isa.clone(), Box::new(|function| function.to_string()));
        builder.symbol_lookup_fn(Box::new(|name| library_function(name.parse().ok()?)));
        let bytes = |object: &Object| object.bytes.len() + object.relocations.len() * VENEER_BYTES + ROUTINE_ALIGNMENT;
        let arena = Arena::new(objects.iter().map(bytes).sum()).map_err(|error| failed(&error))?;
        builder.memory_provider(Box::new(arena));

        let mut image = Self { module: ManuallyDrop::new(Mutex::new(JITModule::new(builder))) };
        let module = image.module.get_mut().expect("never locked");
        let unused_signature = Signature::new(isa.default_call_conv());
        for object in objects {
            let id = module.declare_anonymous_function(&unused_signature).map_err(|error| failed(&error))?;
            let defined =
                module.define_function_bytes(id, ROUTINE_ALIGNMENT as u64, &object.bytes, &object.relocations);
            defined.map_err(|error| failed(&error))?;
        }
        module.finalize_definitions().map_err(|error| failed(&error))?;
        let addresses = wanted.iter().map(|&routine| module.get_finalized_function(FuncId::from_u32(routine as u32)));
        let addresses = addresses.collect();
        Ok((image, addresses))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let module = unsafe { ManuallyDrop::take(&mut self.module) }.into_inner().expect("never locked");
        // SAFETY: code is entered only through a borrow of the `Code` that owns this image.
        unsafe { module.free_memory() };
    }
}

/// One mapping for all routines, so that calls between them are in reach. It is made writable at
/// once, where Cranelift's arena alone would make a system call for each page.
struct Arena {
    mapping: ArenaMemoryProvider,
    next: usize,
    end: usize,
}

impl Arena {
    fn new(bytes: usize) -> io::Result<Self> {
        let bytes = bytes.max(1);
        let mut mapping = ArenaMemoryProvider::new_with_size(bytes).map_err(io::Error::other)?;
        let start = mapping.allocate(bytes, 1, JITMemoryKind::Executable)?.expose_provenance();
        Ok(Self { mapping, next: start, end: start + bytes })
    }
}

impl JITMemoryProvider for Arena {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        let start = self.next.next_multiple_of(align as usize);
        if start + size > self.end {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.next = start + size;
        Ok(std::ptr::with_exposed_provenance_mut(start))
    }

    unsafe fn free_memory(&mut self) {
        // SAFETY: the caller makes the same promise.
        unsafe { JITMemoryProvider::free_memory(&mut self.mapping) };
    }

    fn finalize(&mut self, protection: BranchProtection) -> ModuleResult<()> {
        JITMemoryProvider::finalize(&mut self.mapping, protection)
    }
}

/// What Cranelift calls on a processor that lacks an instruction, and for bulk memory.
fn library_function(function: LibCall) -> Option<*const u8> {
    unsafe extern "C" {
        fn memmove(target: *mut u8, source: *const u8, bytes: usize) -> *mut u8;
        fn memset(target: *mut u8, byte: i32, bytes: usize) -> *mut u8;
    }
    macro_rules! method {
        ($ty:ident::$method:ident($($argument:ident),+)) => {{
            extern "C" fn call($($argument: $ty),+) -> $ty {
                $ty::$method($($argument),+)
            }
            call as *const u8
        }};
    }
    Some(match function {
        LibCall::CeilF32 => method!(f32::ceil(x)),
        LibCall::CeilF64 => method!(f64::ceil(x)),
        LibCall::FloorF32 => method!(f32::floor(x)),
        LibCall::FloorF64 => method!(f64::floor(x)),
        LibCall::TruncF32 => method!(f32::trunc(x)),
        LibCall::TruncF64 => method!(f64::trunc(x)),
        LibCall::NearestF32 => method!(f32::round_ties_even(x)),
        LibCall::NearestF64 => method!(f64::round_ties_even(x)),
        LibCall::FmaF32 => method!(f32::mul_add(x, y, z)),
        LibCall::FmaF64 => method!(f64::mul_add(x, y, z)),
        LibCall::Memmove => memmove as *const u8,
        LibCall::Memset => memset as *const u8,
        #[cfg(target_arch = "x86_64")]
        LibCall::X86Pshufb => shuffle_bytes as *const u8,
        _ => return None,
    })
}

/// `pshufb`, for a processor without SSSE3.
#[cfg(target_arch = "x86_64")]
#[allow(improper_ctypes_definitions, reason = "the C conventions of x86-64 all pass a vector of SSE2")]
extern "C" fn shuffle_bytes(
    source: std::arch::x86_64::__m128i,
    picks: std::arch::x86_64::__m128i,
) -> std::arch::x86_64::__m128i {
    let [source, picks]: [[u8; 16]; 2] = bytemuck::cast([source, picks]);
    bytemuck::cast(picks.map(|pick| if pick < 0x80 { source[usize::from(pick & 15)] } else { 0 }))
}
