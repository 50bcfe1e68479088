//! Which `--arg` goes to which argument of a kernel.

use std::path::Path;

use spirula_dialects::abi::{
    EntryPoint, KernelAbi, Parameter, Reflection, Role, ScalarType, ValueType, buffer_address,
};
use spirula_dialects::spirv::Capability;
use spirula_ir::{Diagnostic, Loc, little_endian};

use crate::cli::arrays::Array;
use crate::cli::numbers;
use crate::{Error, Result};

/// What the command line calls the buffers that it passes by address, before the index.
const BY_ADDRESS: &str = "by_address";

/// One argument of a kernel.
struct Slot {
    /// Its type, or that of its elements.
    ty: ValueType,
    is_buffer: bool,
    /// What a shader calls it.
    names: Vec<String>,
    /// Where it lies among a shader's push constants.
    offset: Option<usize>,
}

/// What a kernel takes.
pub struct Signature {
    kernel: String,
    slots: Vec<Slot>,
    is_shader: bool,
    has_references: bool,
}

/// What is passed for one argument.
pub enum Passed {
    /// A number or a vector, by the bits of its lanes.
    Value(ValueType, Vec<u128>),
    Buffer(Source),
}

/// Where a buffer comes from.
pub struct Source {
    /// What messages call the argument.
    pub label: String,
    pub text: String,
    /// `None` for a buffer that is passed by address, and may hold anything.
    pub element: Option<ScalarType>,
    /// The position that `--save` names it by.
    pub position: usize,
}

/// What is passed for each argument.
pub struct Assignment {
    pub passed: Vec<Passed>,
    pub is_shader: bool,
}

impl Assignment {
    pub fn buffers_by_address(&self) -> u32 {
        self.passed.iter().filter(|it| matches!(it, Passed::Buffer(Source { element: None, .. }))).count() as u32
    }
}

/// The two parts of `NAME=VALUE`, unless the whole is the name of a file.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c));
    text.split_once('=').filter(|(name, _)| is_name(name) && !Path::new(text).exists())
}

/// The two parts of `NAME[INDEX]`.
fn split_index(name: &str) -> Option<(&str, u32)> {
    let (array, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((array, index.parse().ok()?))
}

impl Slot {
    /// Whether `name` is its own, or that of the vector, array, struct or block of which it is a part.
    fn is_within(&self, name: &str) -> bool {
        let mut rests = self.names.iter().filter_map(|own| own.strip_prefix(name));
        rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    fn label(&self, position: usize) -> String {
        format!("argument {position}{}", self.names.first().map_or(String::new(), |name| format!(" ({name})")))
    }

    /// Its value among the bytes of push constants, which start at the offset `start`.
    fn decode(&self, bytes: &[u8], start: usize, file: &str) -> Result<Option<Given>> {
        let Some(offset) = self.offset else { return Ok(None) };
        let (start, end) = (offset - start, offset - start + self.ty.bytes as usize);
        let short =
            || Error::new(format!("{file} has {} bytes, but the push constants take {end} or more", bytes.len()));
        Ok(Some(Given::Bits(little_endian(bytes.get(start..end).ok_or_else(short)?))))
    }
}

#[derive(Clone)]
enum Given {
    Text(String),
    Bits(u128),
}

fn read_bytes(file: &str) -> Result<Array> {
    Array::for_buffer("the push constants", file, ScalarType::Int(8))
}

impl Signature {
    pub fn of_kernel(abi: &KernelAbi) -> Signature {
        let slot = |parameter: &Parameter| match parameter {
            Parameter::Buffer(buffer) => Some((buffer.element, true)),
            Parameter::Scalar(scalar) => (scalar.role == Role::Value).then_some((scalar.ty, false)),
        };
        let slots = abi.parameters.iter().filter_map(slot);
        let slots = slots.map(|(ty, is_buffer)| Slot { ty, is_buffer, names: Vec::new(), offset: None }).collect();
        Signature { kernel: abi.name.clone(), slots, is_shader: false, has_references: false }
    }

    pub fn of_shader(entry: &EntryPoint, reflection: &Reflection) -> Signature {
        let Signature { kernel, mut slots, .. } = Signature::of_kernel(&entry.abi);
        slots.iter_mut().zip(&entry.labels).for_each(|(slot, label)| slot.names.clone_from(&label.names));
        for member in entry.blocks.iter().flat_map(|block| &block.members) {
            slots[entry.abi.parameters[member.parameter].argument()].offset = Some(member.offset as usize);
        }
        let has_references = reflection.capabilities.contains(&Capability::PhysicalStorageBufferAddresses);
        Signature { kernel, slots, is_shader: true, has_references }
    }

    /// How long an array of buffers that has no length must be for the names in `arguments`, or for a list of files.
    pub fn open_array_length(&self, arguments: &[String]) -> u32 {
        let has_buffer = |name: &str| self.slots.iter().any(|slot| slot.is_buffer && slot.is_within(name));
        let length = |(name, value): (&str, &str)| match split_index(name) {
            Some((array, index)) => (has_buffer(array) && !has_buffer(name)).then(|| index.saturating_add(1)),
            None => (has_buffer(&format!("{name}[0]")) && !has_buffer(&format!("{name}[1]")))
                .then(|| value.split(',').count() as u32),
        };
        arguments.iter().filter_map(|text| length(split_name(text)?)).max().unwrap_or(1)
    }

    /// Arguments that have no name fill, in order, what neither a name nor the file of push constants gives.
    pub fn assign(&self, arguments: &[String], push_constants: Option<&str>) -> Result<Assignment> {
        let (mut given, mut addressed) = (vec![None; self.slots.len()], Vec::new());
        for (name, value) in arguments.iter().filter_map(|text| split_name(text)) {
            match split_index(name).filter(|&(array, _)| self.has_references && array == BY_ADDRESS) {
                Some((_, index)) if index as usize == addressed.len() => addressed.push((value.to_owned(), None)),
                Some(_) => return Err(Error::new(format!("'{name}' comes before {BY_ADDRESS}[{}]", addressed.len()))),
                None => self.assign_by_name(name, value, &mut given)?,
            }
        }
        if let Some(file) = push_constants {
            let bytes = read_bytes(file)?;
            for (slot, given) in self.slots.iter().zip(&mut given).filter(|(_, given)| given.is_none()) {
                *given = slot.decode(bytes.memory(), 0, file)?;
            }
        }
        let mut unnamed = arguments.iter().filter(|text| split_name(text).is_none()).cloned();
        given
            .iter_mut()
            .filter(|it| it.is_none())
            .zip(&mut unnamed)
            .for_each(|(it, text)| *it = Some(Given::Text(text)));
        let count = given.iter().flatten().count() + unnamed.count();
        if count != self.slots.len() {
            return Err(self.wrong_count(count, &given));
        }
        let passed = given.into_iter().flatten().enumerate().map(|(at, given)| self.pass(at, given, &mut addressed));
        let mut passed = passed.collect::<Result<Vec<_>>>()?;
        for (index, (text, position)) in addressed.into_iter().enumerate() {
            let (label, position) = (format!("{BY_ADDRESS}[{index}]"), position.unwrap_or(passed.len()));
            passed.push(Passed::Buffer(Source { label, text, element: None, position }));
        }
        Ok(Assignment { passed, is_shader: self.is_shader })
    }

    /// A name of several arguments takes a list with commas, or a file with the bytes of those push constants.
    fn assign_by_name(&self, name: &str, value: &str, given: &mut [Option<Given>]) -> Result<()> {
        let positions =
            |is_it: &dyn Fn(&Slot) -> bool| Vec::from_iter((0..self.slots.len()).filter(|&at| is_it(&self.slots[at])));
        // A push constant `D` wins over a buffer whose block is `D`, since that has other names.
        let rank = |slot: &Slot| slot.names.iter().position(|own| own == name);
        let best = self.slots.iter().filter_map(rank).min();
        let named = match &positions(&|slot| best.is_some() && rank(slot) == best)[..] {
            [] => positions(&|slot| slot.is_within(name)),
            &[only] => vec![only],
            [first, second, ..] => {
                let help = "give one by another of its names, or by position";
                return Err(Error::new(format!("arguments {first} and {second} are both called '{name}'")).help(help));
            }
        };
        let parts: Vec<&str> = if named.len() == 1 { vec![value] } else { value.split(',').collect() };
        let values = match named.first().map(|&first| self.slots[first].offset) {
            None => return Err(self.unknown_name(name)),
            Some(_) if parts.len() == named.len() => parts.into_iter().map(|it| Some(Given::Text(it.into()))).collect(),
            Some(Some(start)) if Path::new(value).is_file() => {
                let (bytes, is_block) =
                    (read_bytes(value)?, !name.contains('.') && !self.slots[named[0]].names[0].starts_with(name));
                let start = named
                    .iter()
                    .filter_map(|&at| self.slots[at].offset)
                    .fold(if is_block { 0 } else { start }, usize::min);
                named
                    .iter()
                    .map(|&at| self.slots[at].decode(bytes.memory(), start, value))
                    .collect::<Result<Vec<_>>>()?
            }
            Some(_) => return Err(Error::new(format!("'{name}' takes {} values, but is '{value}'", named.len()))),
        };
        for (position, value) in named.into_iter().zip(values) {
            if std::mem::replace(&mut given[position], value).is_some() {
                return Err(Error::new(format!("{} is given twice", self.slots[position].label(position))));
            }
        }
        Ok(())
    }

    /// A file in place of a 64-bit integer is added to `addressed`, and the integer is its address.
    fn pass(&self, position: usize, given: Given, addressed: &mut Vec<(String, Option<usize>)>) -> Result<Passed> {
        let (&Slot { ty, is_buffer, .. }, label) = (&self.slots[position], self.slots[position].label(position));
        let may_be_address = self.has_references && ty.scalar == ScalarType::Int(64);
        Ok(match given {
            Given::Bits(bits) => Passed::Value(ty, vec![bits]),
            Given::Text(text) if is_buffer => {
                Passed::Buffer(Source { label, text, element: Some(ty.scalar), position })
            }
            Given::Text(text) if may_be_address && (Array::is_named_by(&text) || Path::new(&text).is_file()) => {
                addressed.push((text, Some(position)));
                Passed::Value(ty, vec![buffer_address(addressed.len() as u32 - 1).into()])
            }
            Given::Text(text) => Passed::Value(ty, numbers::parse_lanes(&label, &text, ty)?),
        })
    }

    /// The name of each argument that `is_listed`, or its type if it has none.
    fn list(&self, is_listed: impl Fn(usize) -> bool) -> String {
        let describe = |slot: &Slot| {
            let ty = format!("{}{}", if slot.is_buffer { "a buffer of " } else { "" }, slot.ty.scalar);
            slot.names.first().cloned().unwrap_or(ty)
        };
        let listed = self.slots.iter().enumerate().filter(|(at, _)| is_listed(*at));
        listed.map(|(_, slot)| describe(slot)).collect::<Vec<_>>().join(", ")
    }

    fn wrong_count(&self, count: usize, given: &[Option<Given>]) -> Error {
        let (all, missing) = (self.list(|_| true), self.list(|at| given[at].is_none()));
        let missing =
            if missing.is_empty() || missing == all { String::new() } else { format!("; missing are {missing}") };
        Error::new(format!("'{}' takes {} arguments, but is given {count}", self.kernel, self.slots.len()))
            .help(format!("it takes {}{missing}", if all.is_empty() { "none" } else { &all }))
    }

    fn unknown_name(&self, name: &str) -> Error {
        let names = self.slots.iter().flat_map(|slot| &slot.names).map(String::as_str);
        let unknown = Diagnostic::error(Loc::UNKNOWN, format!("'{}' has no argument named '{name}'", self.kernel));
        unknown.help(format!("it takes {}", self.list(|_| true))).suggest(name, names).into()
    }
}
