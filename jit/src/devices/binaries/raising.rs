//! SPIR-V without a driver: each binary is read back, raised to a kernel, and run by a device on the host.

use std::ops::Range;

use rustc_hash::FxHashSet;
use spirula_backend::report::Report;
use spirula_dialects::abi::{Buffer, EntryPoint, Parameter, Place};
use spirula_dialects::gpu::{self, GpuBuild, MAX_WORKGROUP_THREADS};
use spirula_dialects::spirv::{Capability, Extension, TargetEnv, Version};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::{Builder, Error, Loc, Module, Point, Type};
use spirula_lowering::from_spirv::{self, Argument, Memory, RaiseOptions, RaisedKernel, Robustness};
use spirula_lowering::kernels;

use super::foreign;
use super::shaders::{Loader, Shader, Shaders, Variant};
use crate::Result;
use crate::runtime::{Device, KernelInfo, Launch, Options, Program, Warn};

/// Loads a module's kernels as SPIR-V, which a device with the host's memory then runs.
pub(crate) fn load_on(
    device: impl Device,
    raise: RaiseOptions,
    module: Module,
    options: &Options,
) -> Result<Box<dyn Program>> {
    Ok(Box::new(Shaders::load(Raising { device: Box::new(device), raise, target: target() }, module, options)?))
}

fn target() -> TargetEnv {
    use Capability::*;
    let capabilities = [
        Shader,
        Int8,
        Int16,
        Int64,
        Int64Atomics,
        Float16,
        Float64,
        StorageBuffer8BitAccess,
        StorageBuffer16BitAccess,
        AtomicFloat32AddEXT,
        GroupNonUniformVote,
        GroupNonUniformArithmetic,
        GroupNonUniformBallot,
        GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative,
        GroupNonUniformClustered,
        SignedZeroInfNanPreserve,
        DenormPreserve,
        RoundingModeRTE,
    ];
    let mut target = TargetEnv::new(Version::V1_5, &capabilities, &[Extension::SPV_EXT_shader_atomic_float_add]);
    target.limits.max_compute_shared_memory_size = 128 << 10;
    target.limits.max_compute_workgroup_invocations = MAX_WORKGROUP_THREADS as i32;
    target.limits.max_compute_workgroup_size = [MAX_WORKGROUP_THREADS as u32; 3].into();
    target
}

/// What a slot of [`Argument::Strays`] holds until its access goes astray.
const NO_STRAY: i64 = i64::MAX;

struct Raising {
    device: Box<dyn Device>,
    raise: RaiseOptions,
    target: TargetEnv,
}

struct Raised {
    entry: EntryPoint,
    arguments: Vec<Argument>,
    /// The place in the source of each slot of [`Argument::Strays`], and what the access there does.
    stray_sites: Vec<(String, String)>,
    /// Whether a uniform that lies past the end of its buffer is zero.
    is_robust: bool,
    warn: Option<Warn>,
    program: Box<dyn Program>,
}

impl AsRef<EntryPoint> for Raised {
    fn as_ref(&self) -> &EntryPoint {
        &self.entry
    }
}

impl Loader for Raising {
    type Loaded = Raised;
    const READS_LINES: bool = true;

    fn target(&self) -> &TargetEnv {
        &self.target
    }

    fn has_room_for(&self, block: [u32; 3]) -> bool {
        block.into_iter().fold(1, u32::saturating_mul) <= MAX_WORKGROUP_THREADS as u32
    }

    fn load(&self, Shader { words, entry, grid, foreign, .. }: Shader, options: &Options) -> Result<Raised> {
        let (mut m, shaders) = foreign::read(foreign.map_or(&entry.name, |it| &it.name), &words)?;
        let (root, name) = (ModuleOp::create_empty(&mut m, Loc::UNKNOWN), m.name("raised"));
        let point = Point::End(m.body(root));
        let holder = Builder::new(&mut m, point, Loc::UNKNOWN).gpu_module(name);
        m.set_root(root);
        m.move_op(shaders, point);
        let robustness = foreign.map_or(Robustness::None, |_| options.shaders.robustness);
        let raise = RaiseOptions {
            names_memory: foreign.is_some(),
            robustness,
            subgroup_size: options.subgroup_size,
            ..self.raise
        };
        let RaisedKernel { arguments, stray_sites } =
            from_spirv::raise(&mut m, shaders, &entry, holder, raise).map_err(|error| m.report(error))?;
        m.erase(shaders);
        for (kernel, grid) in kernels::list(&m, root.0).into_iter().zip(grid) {
            let grid = m.dense_array(Type::I32, &grid);
            m.set_attr(kernel, gpu::KNOWN_GRID_SIZE, grid);
        }
        let placed = |(loc, what)| (m.position(loc).map_or_else(String::new, |it| format!("{it}: ")), what);
        let stray_sites = stray_sites.into_iter().map(placed).collect();
        let (is_robust, warn) = (robustness != Robustness::None, options.shaders.warn.clone());
        // Our own binary is checked again too: after it has reported a fault, it runs on.
        Ok(Raised { entry, arguments, stray_sites, is_robust, warn, program: self.device.load(m, options)? })
    }
}

/// The memory of one place during a launch.
struct Bound {
    place: Memory,
    address: usize,
    bytes: usize,
    /// What `address` points into, if that is not the caller's memory.
    copy: Vec<u64>,
    /// Where in the caller's memory a part of the copy must go afterwards.
    write_back: Option<(usize, Range<usize>)>,
}

impl Bound {
    fn zeroed(place: Memory, bytes: usize) -> Bound {
        let mut copy = vec![0; bytes.div_ceil(8)];
        Bound { place, address: copy.as_mut_ptr() as usize, bytes, copy, write_back: None }
    }

    fn holding(place: Memory, contents: &[u8]) -> Bound {
        let mut bound = Bound::zeroed(place, contents.len());
        bytemuck::cast_slice_mut(&mut bound.copy)[..contents.len()].copy_from_slice(contents);
        bound
    }

    /// A buffer argument. A shader may treat narrow elements as whole words, so it gets a padded and
    /// aligned copy of a buffer that is not made of such.
    ///
    /// # Safety
    ///
    /// `extent` from `address` on must be readable.
    unsafe fn buffer(place: Memory, buffer: &Buffer, address: usize, extent: Range<usize>, widest: usize) -> Bound {
        if address.is_multiple_of(widest) && extent.end.is_multiple_of(widest.min(4)) {
            return Bound { place, address, bytes: extent.end, copy: Vec::new(), write_back: None };
        }
        let bound = Bound::zeroed(place, extent.end.next_multiple_of(4));
        // SAFETY: the caller's promise, and the copy is at least as long.
        unsafe { copy_range(address, bound.address, extent.clone()) };
        Bound { write_back: buffer.access.write.then_some((address, extent)), ..bound }
    }
}

/// # Safety
///
/// The range must be valid from both addresses on, in two different allocations.
unsafe fn copy_range(from: usize, to: usize, range: Range<usize>) {
    if !range.is_empty() {
        // SAFETY: the caller's promise.
        unsafe {
            std::ptr::copy_nonoverlapping((from + range.start) as *const u8, (to + range.start) as *mut u8, range.len())
        };
    }
}

impl Raised {
    /// # Safety
    ///
    /// As for [`Program::run`].
    unsafe fn bind(&self, info: &KernelInfo, launch: &Launch, scalars: &[Vec<u8>]) -> Vec<Bound> {
        let word = |parameter| launch.words[info.words_of(parameter).start];
        let buffers = self.entry.buffers.iter().enumerate().filter_map(|(earlier, bound)| {
            let position =
                self.entry.buffers[..earlier].iter().rev().take_while(|it| it.binding == bound.binding).count();
            let Parameter::Buffer(buffer) = &self.entry.abi.parameters[bound.parameter] else { return None };
            let (place, extent) =
                (Memory(Place::Buffer(bound.binding), position), buffer.extent(|parameter| word(parameter) as i64)?);
            let sizes = self.arguments.iter().filter_map(|argument| match *argument {
                Argument::Elements(read, size) if read == place => Some(size as usize),
                _ => None,
            });
            let (address, extent) = (word(bound.parameter) as usize, extent.start as usize..extent.end as usize);
            // SAFETY: the caller vouches for the extent.
            Some(unsafe { Bound::buffer(place, buffer, address, extent, sizes.max().unwrap_or(1)) })
        });
        let blocks = self
            .entry
            .blocks
            .iter()
            .zip(scalars)
            .map(|(block, contents)| Bound::holding(Memory(block.place, 0), contents));
        let status = self
            .entry
            .status
            .iter()
            .map(|status| Bound::zeroed(Memory(Place::Buffer(status.binding), 0), status.bytes()));
        buffers.chain(blocks).chain(status).collect()
    }

    /// The flattened arguments of the raised kernel.
    fn words(&self, bound: &[Bound], strays: &mut [i64]) -> Result<Vec<u64>> {
        let mut words = Vec::with_capacity(2 * self.arguments.len());
        for &argument in &self.arguments {
            let (Argument::Elements(place, _) | Argument::Size(place) | Argument::Scalar(place, ..)) = argument else {
                words.extend([strays.as_mut_ptr() as u64, strays.len() as u64]);
                continue;
            };
            let lacks =
                |what: &str| Error::new(format!("the shader '{}' {what} {}", self.entry.name, place.describe("")));
            let &Bound { address, bytes, .. } =
                bound.iter().find(|it| it.place == place).ok_or_else(|| lacks("is not given"))?;
            match argument {
                Argument::Elements(_, size) => words.extend([address as u64, bytes as u64 / u64::from(size)]),
                Argument::Size(_) => words.push(bytes as u64),
                Argument::Scalar(_, offset, size) if offset as usize + size as usize <= bytes => {
                    let mut scalar = [0; 8];
                    // SAFETY: the bytes lie within the place, and a scalar has at most eight.
                    unsafe { copy_range(address + offset as usize, scalar.as_mut_ptr() as usize, 0..size as usize) };
                    words.push(u64::from_le_bytes(scalar));
                }
                Argument::Scalar(_, offset, _) if !self.is_robust => {
                    return Err(lacks(&format!("reads byte {offset} of only {bytes} in")));
                }
                _ => words.push(0),
            }
        }
        Ok(words)
    }

    /// Warns once for each place in the source that has gone outside a buffer.
    fn report_strays(&self, offsets: &[i64]) {
        let (Some(warn), mut seen) = (&self.warn, FxHashSet::default()) else { return };
        for ((place, access), offset) in self.stray_sites.iter().zip(offsets).filter(|it| *it.1 != NO_STRAY) {
            if seen.insert((place, access)) {
                warn(&format!("{place}warning: byte {offset} is out of bounds: {access}"));
            }
        }
    }
}

impl Program for Shaders<Raising> {
    fn kernels(&self) -> &[KernelInfo] {
        &self.infos
    }

    unsafe fn run(&self, launch: &Launch) -> Result<()> {
        let (info, narrow) = (&self.infos[launch.kernel], |size: u64| u32::try_from(size).unwrap_or(u32::MAX));
        let (block, shared_bytes) = (launch.block.map(narrow), narrow(launch.shared_bytes));
        if !self.loader.has_room_for(block) {
            let name = &info.name;
            return Err(Error::new(format!(
                "the kernel '{name}' is launched with {block:?} threads in a block, where the limit is {MAX_WORKGROUP_THREADS}"
            )));
        }
        // The CPU's code allows any buffers to overlap, whatever the binary says of them.
        let (raised, scalars) = self
            .fit(Variant { kernel: launch.kernel, block, shared_bytes, aliased: false, wide_index: false }, launch)?;
        // SAFETY: the caller's promise.
        let bound = unsafe { raised.bind(info, launch, &scalars) };
        let mut strays = vec![NO_STRAY; raised.stray_sites.len()];
        // SAFETY: each memref is given the length of its memory. The kernel writes to a buffer only
        // if the entry point's description says so, which is what the caller went by.
        let outcome = unsafe {
            raised.program.run(&Launch {
                kernel: 0,
                shared_bytes: 0,
                words: &raised.words(&bound, &mut strays)?,
                ..*launch
            })
        };
        raised.report_strays(&strays);
        for (copy, (address, extent)) in bound.iter().filter_map(|it| Some((it.address, it.write_back.clone()?))) {
            // SAFETY: the copy was made from this extent, which is writable.
            unsafe { copy_range(copy, address, extent) };
        }
        let report = raised
            .entry
            .status
            .iter()
            .zip(bound.last())
            .map(|(status, bound)| Report::read(status, bytemuck::cast_slice(&bound.copy)));
        report.into_iter().try_for_each(|report| self.deliver(report)).and(outcome)
    }
}
