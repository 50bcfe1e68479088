//! The arrays that commands read from NumPy's files, pass to programs, and save.

mod compare;
mod dtype;
mod elements;
mod npy;
mod npz;

use std::path::Path;

use spirula_dialects::abi::ScalarType;
use spirula_jit::{Argument, Element, ViewMut};

pub use self::dtype::Dtype;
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
        let mut array = Self::zeroed(name.into(), header, data.len());
        array.header.decode(data, &mut bytemuck::cast_slice_mut(&mut array.storage)[..data.len()]);
        Ok(array)
    }

    /// An array of these row-major elements.
    pub fn new(name: String, dtype: Dtype, shape: Vec<usize>, elements: &[u8]) -> Self {
        let mut array = Self::zeroed(name, Header::new(dtype, shape), elements.len());
        bytemuck::cast_slice_mut(&mut array.storage)[..elements.len()].copy_from_slice(elements);
        array
    }

    /// An array whose scalars have these bits.
    pub fn of_lanes(name: &str, dtype: Dtype, shape: Vec<usize>, lanes: &[u128]) -> Self {
        let bytes = lanes.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.scalar_bytes()));
        Self::new(name.into(), dtype, shape, &bytes.collect::<Vec<u8>>())
    }

    fn zeroed(name: String, header: Header, bytes: usize) -> Self {
        Self { name, header, storage: vec![0; bytes.div_ceil(size_of::<u128>())], bytes }
    }

    /// Whether an `--arg` is the name of an array, and not a number.
    pub fn is_named_by(text: &str) -> bool {
        text.contains(".npy") || text.contains(".npz") || text.contains(std::path::is_separator)
    }

    /// As [`Array::read`], for the argument that messages call `label`.
    pub fn for_argument(label: &str, name: &str) -> Result<Self> {
        match name.parse::<f64>() {
            Ok(_) => Err(Error::new(format!("{label} must be a .npy file, but is '{name}'"))),
            Err(_) => Self::read(name),
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The bits of each scalar.
    pub fn lanes(&self) -> impl Iterator<Item = u128> {
        (0..self.scalar_count()).map(|at| spirula_ir::little_endian(self.scalar(at)))
    }

    /// Checks that it holds elements of the type `wanted`, whose scalars are `scalar`s.
    pub fn require_type(&self, label: &str, scalar: ScalarType, wanted: Dtype) -> Result<()> {
        let dtype = self.header.dtype;
        let fits = if wanted.scalars() == 1 { dtype.stands_for(scalar) } else { dtype == wanted };
        if fits { Ok(()) } else { Err(self.wrong_type(label, wanted, "")) }
    }

    /// The array as an argument with its own shape. The two parts of a complex number are a further dimension.
    pub fn argument(&mut self, scalar: ScalarType) -> Result<Argument<'_>> {
        let parts = Some(self.header.dtype.scalars()).filter(|&parts| parts > 1);
        self.view(scalar, &[&self.header.shape, parts.as_slice()].concat())
    }

    /// The array as a shader's buffer, which is a row of `element`s: SPIR-V has no shapes.
    pub fn shader_argument(&mut self, label: &str, element: ScalarType) -> Result<Argument<'_>> {
        if !self.header.dtype.fills_shader_buffer_of(element) {
            let raw = ", or pass its bytes as they are with `array.view(numpy.uint8)`";
            return Err(self.wrong_type(label, Dtype::of(element), raw));
        }
        self.view(element, &[self.bytes / element.bytes() as usize])
    }

    fn wrong_type(&self, label: &str, wanted: Dtype, other_way: &str) -> Error {
        Error::new(format!("{label} takes {wanted}, but {} holds {}", self.name, self.header.dtype))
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
