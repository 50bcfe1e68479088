//! Where the parameters of a compiled kernel travel on a GPU.

use super::{Access, Binding, KernelAbi, Parameter, ScalarType, Status, ValueType};
use crate::spirv::{Capability, Extension, Version};

/// Everything that a program needs to know to use a SPIR-V module.
#[derive(Clone, Debug)]
pub struct Reflection {
    /// The SPIR-V version.
    pub version: Version,
    /// The capabilities that the device must have.
    pub capabilities: Vec<Capability>,
    /// The SPIR-V extensions that the device must have.
    pub extensions: Vec<Extension>,
    /// One for each kernel.
    pub entry_points: Vec<EntryPoint>,
}

/// How scalars travel when no attribute says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// As push constants, and in one more storage buffer once these many bytes are full.
    PushConstants(u32),
    /// Each in a storage buffer of its own: parameter `n` is binding `n`.
    BindingEach,
    /// As arguments of the entry point, like the buffers. This is OpenCL's way.
    Arguments,
}

/// A buffer parameter and its binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundBuffer {
    /// Its position in [`KernelAbi::parameters`].
    pub parameter: usize,
    /// Where to bind it.
    pub binding: Binding,
    /// What the kernel does with it.
    pub access: Access,
    /// Whether it is a uniform buffer, rather than a storage buffer. Only foreign shaders have any.
    pub is_uniform: bool,
}

/// Where a [`ScalarBlock`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The push constants, from offset 0.
    PushConstants,
    /// A storage buffer that the kernel only reads.
    Buffer(Binding),
    /// Arguments of the entry point, in the order of the parameters.
    Arguments,
}

/// A scalar parameter in a [`ScalarBlock`].
///
/// Its lanes follow each other, in [`ScalarType::slot_bytes`] each. A narrow number is in the low
/// bits of its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its position in [`KernelAbi::parameters`].
    pub parameter: usize,
    /// Its offset in bytes.
    pub offset: u32,
}

/// Scalar parameters that travel together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScalarBlock {
    /// Where they go.
    pub place: Place,
    /// The size of the block.
    pub bytes: u32,
    /// What it holds.
    pub members: Vec<Member>,
}

/// What a shader's source says about an argument.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// Its names, the most telling first. A buffer goes by its variable, its only member and its block.
    pub names: Vec<String>,
    /// Whether it holds signed integers.
    pub is_signed: bool,
}

/// A constant that can be set before a shader is compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its name in the source, if the binary has kept that.
    pub name: Option<String>,
    /// Its type.
    pub ty: ScalarType,
    /// Whether it is a signed integer.
    pub is_signed: bool,
    /// The bits of its value, unless it is set.
    pub default: u64,
}

/// How to launch one compiled kernel.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    /// The name of the `OpEntryPoint`.
    pub name: String,
    /// What the kernel takes. If it has no workgroup size, specialization constants 0, 1 and 2
    /// give one.
    pub abi: KernelAbi,
    /// The binding of each buffer parameter.
    pub buffers: Vec<BoundBuffer>,
    /// Where the scalar parameters go.
    pub blocks: Vec<ScalarBlock>,
    /// The buffer for faults and printed text, if the kernel has any to report.
    pub status: Option<Status>,
    /// The width of the kernel's index parameters.
    pub index_bits: u32,
    /// The signed width that the index arguments, buffer lengths and thread counts of a launch must fit.
    pub launch_bits: u32,
    /// The bytes of workgroup memory that the kernel uses.
    pub workgroup_bytes: u32,
    /// What a foreign shader calls each argument. It is empty for a kernel that spirula compiled.
    pub labels: Vec<Label>,
    /// The specialization constants of a foreign shader.
    pub spec_constants: Vec<SpecConstant>,
}

impl EntryPoint {
    /// Places each parameter: where an attribute asks, or else by `convention`. Buffers take the
    /// free bindings of set 0 in order.
    pub fn new(abi: KernelAbi, convention: Convention, index_bits: u32) -> Self {
        let (mut buffers, mut blocks) = (Vec::new(), Vec::<ScalarBlock>::new());
        let asked: Vec<Binding> = abi.parameters.iter().filter_map(Parameter::binding).collect();
        let mut free = free_bindings(&asked);
        let mut bind = |position: usize, asked: Option<Binding>| {
            asked.unwrap_or_else(|| match convention {
                Convention::PushConstants(_) => free(),
                _ => Binding { set: 0, binding: position as u32 },
            })
        };
        for (parameter, buffer) in abi.buffers() {
            let binding = bind(parameter, buffer.binding);
            buffers.push(BoundBuffer { parameter, binding, access: buffer.access, is_uniform: false });
        }
        let mut overflow = None;
        for (parameter, scalar) in abi.scalars() {
            let slot = scalar.ty.scalar.slot_bytes(index_bits);
            let bytes = slot.saturating_mul(scalar.ty.lanes);
            let offset_in = |place| {
                let block = blocks.iter().find(|block| block.place == place);
                block.map_or(0, |block| block.bytes.next_multiple_of(slot.min(8)))
            };
            let place = match (convention, scalar.binding) {
                (Convention::Arguments, _) => Place::Arguments,
                (Convention::PushConstants(room), None) => {
                    if offset_in(Place::PushConstants).saturating_add(bytes) <= room {
                        Place::PushConstants
                    } else {
                        Place::Buffer(*overflow.get_or_insert_with(|| bind(parameter, None)))
                    }
                }
                (_, asked) => Place::Buffer(bind(parameter, asked)),
            };
            let member = Member { parameter, offset: offset_in(place) };
            let bytes = member.offset.saturating_add(bytes);
            match blocks.iter_mut().find(|block| block.place == place) {
                Some(block) => {
                    block.members.push(member);
                    block.bytes = bytes;
                }
                None => blocks.push(ScalarBlock { place, bytes, members: vec![member] }),
            }
        }
        drop(free);
        let name = abi.name.clone();
        Self {
            name,
            abi,
            buffers,
            blocks,
            status: None,
            index_bits,
            launch_bits: index_bits,
            workgroup_bytes: 0,
            labels: Vec::new(),
            spec_constants: Vec::new(),
        }
    }

    /// Every binding that the kernel uses.
    pub fn bindings(&self) -> impl Iterator<Item = Binding> + '_ {
        let blocks = self.blocks.iter().filter_map(|block| match block.place {
            Place::Buffer(binding) => Some(binding),
            _ => None,
        });
        let status = self.status.iter().map(|status| status.binding);
        self.buffers.iter().map(|buffer| buffer.binding).chain(blocks).chain(status)
    }

    /// The first binding of set 0 that the kernel leaves free.
    pub fn free_binding(&self) -> Binding {
        free_bindings(&self.bindings().collect::<Vec<_>>())()
    }

    /// The contents of `block`. `value(p)` is parameter `p` as it lies in the host's memory.
    ///
    /// Fails if an index is too large for the kernel.
    pub fn pack<'a>(&self, block: &ScalarBlock, value: impl Fn(usize) -> &'a [u8]) -> Result<Vec<u8>, String> {
        let mut packed = vec![0; block.bytes as usize];
        for member in &block.members {
            let Parameter::Scalar(scalar) = &self.abi.parameters[member.parameter] else { continue };
            let ValueType { scalar: number, lanes, .. } = scalar.ty;
            let slots = packed[member.offset as usize..].chunks_mut(number.slot_bytes(self.index_bits) as usize);
            let lanes = value(member.parameter).chunks(number.bytes() as usize).take(lanes as usize);
            for (slot, lane) in slots.zip(lanes) {
                if let (ScalarType::Index, Ok(bytes)) = (number, lane.try_into()) {
                    let what = || format!("argument {}", scalar.argument);
                    self.check_index(i64::from_le_bytes(bytes).into(), what)?;
                }
                let kept = slot.len().min(lane.len());
                slot[..kept].copy_from_slice(&lane[..kept]);
            }
        }
        Ok(packed)
    }

    /// Fails if the kernel's index cannot count the threads of a launch, or the elements of one of
    /// its buffers. `index(p)` is the value of index parameter `p`.
    pub fn check_launch(&self, grid: [u64; 3], block: [u64; 3], index: impl Fn(usize) -> i64) -> Result<(), String> {
        for ((groups, threads), axis) in grid.into_iter().zip(block).zip(["x", "y", "z"]) {
            let count = i128::from(groups).saturating_mul(threads.into());
            self.check_index(count, || format!("the number of threads along {axis}"))?;
        }
        for (_, buffer) in self.abi.buffers() {
            let what = || format!("the length of argument {}", buffer.argument);
            let extent = buffer.extent(&index).ok_or_else(|| what() + " is negative or overflows")?;
            self.check_index((extent.end / u64::from(buffer.element.scalar.bytes())).into(), what)?;
        }
        Ok(())
    }

    fn check_index(&self, value: i128, what: impl Fn() -> String) -> Result<(), String> {
        let limit = 1 << (self.launch_bits - 1);
        if (-limit..limit).contains(&value) {
            return Ok(());
        }
        Err(format!(
            "{} is {value}, which does not fit the {}-bit index of kernel '{}'",
            what(),
            self.launch_bits,
            self.name
        ))
    }
}

/// Hands out the bindings of set 0 in order, leaving out those that are `taken`.
fn free_bindings(taken: &[Binding]) -> impl FnMut() -> Binding + '_ {
    let mut next = Binding::default();
    move || {
        while taken.contains(&next) {
            next.binding += 1;
        }
        let binding = next;
        next.binding += 1;
        binding
    }
}
