//! The arrays that commands read from NumPy's files, pass to programs, and save.

mod dtype;
mod npy;
mod npz;

use std::path::Path;

use spirula_dialects::abi::ScalarType;
use spirula_jit::{Argument, Element, ViewMut};

use self::dtype::Dtype;
use self::npy::Header;
use super::files;
use super::outputs::Outputs;
use crate::{Error, Result};

/// An array that a program may change, and that is then saved in the format in which it came.
pub struct Array {
    /// What messages call it.
    name: String,
    header: Header,
    /// Row-major and little-endian, and aligned for any element.
    storage: Vec<u128>,
    bytes: usize,
}

impl Array {
    /// Reads `FILE.npy`, `FILE.npz:NAME`, or a `FILE.npz` with one array.
    pub fn read(name: &str) -> Result<Self> {
        let (path, member) = match name.rfind(".npz:") {
            Some(end) => (&name[..end + ".npz".len()], Some(&name[end + ".npz:".len()..])),
            None => (name, None),
        };
        let file = files::read_bytes(Path::new(path))?;
        let invalid = |problem: String| Error::new(format!("cannot read {name}: {problem}"));
        let content = match npz::is_archive(&file) {
            true => npz::member(&file, member).map_err(|cause| invalid(cause.to_string()))?,
            false => file.as_slice().into(),
        };
        let (header, data) = Header::split(&content).map_err(invalid)?;
        let mut storage = vec![0; data.len().div_ceil(size_of::<u128>())];
        header.decode(data, &mut bytemuck::cast_slice_mut(&mut storage)[..data.len()]);
        Ok(Self { name: name.into(), header, storage, bytes: data.len() })
    }

    /// As [`Array::read`], for the argument at `position`.
    pub fn for_argument(position: usize, name: &str) -> Result<Self> {
        match name.parse::<f64>() {
            Ok(_) => Err(Error::new(format!("argument {position} must be a .npy file, but is '{name}'"))),
            Err(_) => Self::read(name),
        }
    }

    /// The array as the argument at `position`, with its own shape and elements of type `element`.
    pub fn argument(&mut self, position: usize, element: ScalarType) -> Result<Argument<'_>> {
        if !self.header.dtype.stands_for(element) {
            return Err(self.wrong_type(position, element, ""));
        }
        self.view(element, &self.header.shape.clone())
    }

    /// The array as a shader's buffer, which is a row of `element`s: SPIR-V has no shapes.
    pub fn shader_argument(&mut self, position: usize, element: ScalarType) -> Result<Argument<'_>> {
        if !self.header.dtype.fills_shader_buffer_of(element) {
            let raw = ", or pass its bytes as they are with `array.view(numpy.uint8)`";
            return Err(self.wrong_type(position, element, raw));
        }
        self.view(element, &[self.bytes / element.bytes() as usize])
    }

    fn wrong_type(&self, position: usize, element: ScalarType, other_way: &str) -> Error {
        let (Self { name, header, .. }, wanted) = (self, Dtype::of(element));
        Error::new(format!("argument {position} takes elements of {element}, but {name} holds {}", header.dtype))
            .help(format!("convert it with `array.astype({}.{wanted})`{other_way}", wanted.module()))
    }

    fn view(&mut self, element: ScalarType, shape: &[usize]) -> Result<Argument<'_>> {
        match (element, element.bytes()) {
            (ScalarType::F32, _) => self.view_as::<f32>(shape),
            (ScalarType::F64, _) => self.view_as::<f64>(shape),
            (_, 1) => self.view_as::<u8>(shape),
            (_, 2) => self.view_as::<u16>(shape),
            (_, 4) => self.view_as::<i32>(shape),
            (_, 8) => self.view_as::<i64>(shape),
            _ => self.view_as::<i128>(shape),
        }
    }

    fn view_as<T: Element>(&mut self, shape: &[usize]) -> Result<Argument<'_>> {
        let elements = &mut bytemuck::cast_slice_mut(&mut self.storage)[..self.bytes / size_of::<T>()];
        ViewMut::<T>::new(elements, shape).map(Argument::from)
    }

    fn memory(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.storage)[..self.bytes]
    }
}

/// The arrays that there are, each named `prefix` and its position.
pub fn named<'a>(prefix: &'a str, arrays: &'a [Option<Array>]) -> impl Iterator<Item = (String, &'a Array)> {
    arrays.iter().enumerate().filter_map(move |(position, it)| Some((format!("{prefix}{position}"), it.as_ref()?)))
}

/// Writes each array as `folder/NAME.npy`: all of them, or none.
pub fn save<'a>(folder: &Path, arrays: impl Iterator<Item = (String, &'a Array)>) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|cause| Error::new(format!("cannot create {}: {cause}", folder.display())))?;
    let mut outputs = Outputs::default();
    for (name, array) in arrays {
        outputs.add(&folder.join(name + ".npy"), array.header.encode(array.memory()))?;
    }
    outputs.commit()
}
