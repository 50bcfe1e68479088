//! The arrays that commands read from NumPy's files, pass to programs, and save.

mod compare;
mod dtype;
mod elements;
mod npy;
mod npz;

use std::cell::Cell;
use std::path::Path;

use spirula_dialects::abi::ScalarType;
use spirula_jit::Argument;

pub use self::dtype::Dtype;
use self::npy::Header;
use super::files;
use super::outputs::Outputs;
use crate::{Error, Result};

/// What starts the name of an array that is in no file.
pub const ZEROS: &str = "zeros:";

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
    /// Reads `FILE.npy`, `FILE.npz:NAME`, or a `FILE.npz` with one array. `zeros:TYPE:COUNT` needs no file.
    pub fn read(name: &str) -> Result<Self> {
        if let Some(description) = name.strip_prefix(ZEROS) {
            return Self::zeros(name, description);
        }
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
        Ok(Self::decoded(name, header, data))
    }

    fn decoded(name: &str, header: Header, data: &[u8]) -> Self {
        let mut array = Self::zeroed(name.into(), header, data.len());
        array.header.decode(data, &mut bytemuck::cast_slice_mut(&mut array.storage)[..data.len()]);
        array
    }

    /// Reads `TYPE:COUNT`, where the count may be a shape such as `4x8`.
    fn zeros(name: &str, description: &str) -> Result<Self> {
        let parsed = description.split_once(':').and_then(|(ty, shape)| {
            Some((
                Dtype::from_name(ty)?,
                shape.split('x').map(|size| size.parse().ok()).collect::<Option<Vec<usize>>>()?,
            ))
        });
        let (dtype, shape) = parsed.ok_or_else(|| {
            Error::new(format!("'{name}' is not of the form zeros:TYPE:COUNT"))
                .help("write zeros:f32:1024, or zeros:u8:4x8")
        })?;
        let bytes = shape.iter().try_fold(dtype.bytes, |bytes, &size| bytes.checked_mul(size));
        let bytes = bytes.filter(|&bytes| Vec::<u8>::new().try_reserve_exact(bytes).is_ok());
        let bytes = bytes.ok_or_else(|| Error::new(format!("there is no room for {name}")))?;
        Ok(Self::zeroed(name.into(), Header::new(dtype, shape), bytes))
    }

    /// As [`Array::for_argument`], but a file of any other format is a row of `element`s, or else of bytes.
    pub fn for_buffer(label: &str, name: &str, element: ScalarType) -> Result<Self> {
        let is_numpy_name = name.contains(".npy") || name.contains(".npz");
        if is_numpy_name || name.starts_with(ZEROS) || name.parse::<f64>().is_ok() {
            return Self::for_argument(label, name);
        }
        let (file, own) = (files::read_bytes(Path::new(name))?, Dtype::of(element));
        if let Ok((header, data)) = Header::split(&file) {
            return Ok(Self::decoded(name, header, data));
        }
        let dtype = if file.len().is_multiple_of(own.bytes) { own } else { Dtype::of(ScalarType::Int(8)).unsigned() };
        Ok(Self::new(name.into(), dtype, vec![file.len() / dtype.bytes], &file))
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
        text.starts_with(ZEROS)
            || text.contains(".npy")
            || text.contains(".npz")
            || text.contains(std::path::is_separator)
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

    /// The array as an argument with its own shape.
    pub fn argument(&mut self, scalar: ScalarType) -> Result<Argument<'_>> {
        let shape = self.shape_of_scalars();
        view(self.cells(), scalar, &shape)
    }

    /// Its shape, where the two parts of a complex number are a further dimension.
    pub fn shape_of_scalars(&self) -> Vec<usize> {
        let parts = Some(self.header.dtype.scalars()).filter(|&parts| parts > 1);
        [&self.header.shape, parts.as_slice()].concat()
    }

    /// Checks that it may fill a shader's buffer of `element`s.
    pub fn require_shader_type(&self, label: &str, element: ScalarType) -> Result<()> {
        let raw = ", or pass its bytes as they are with `array.view(numpy.uint8)`";
        if self.header.dtype.fills_shader_buffer_of(element) {
            Ok(())
        } else {
            Err(self.wrong_type(label, Dtype::of(element), raw))
        }
    }

    /// Its bytes, for any number of arguments to be a [`view`] of.
    pub fn cells(&mut self) -> &[Cell<u8>] {
        Cell::from_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.storage)[..self.bytes]).as_slice_of_cells()
    }

    fn wrong_type(&self, label: &str, wanted: Dtype, other_way: &str) -> Error {
        Error::new(format!("{label} takes {wanted}, but {} holds {}", self.name, self.header.dtype))
            .help(format!("convert it with `array.astype({}.{wanted})`{other_way}", wanted.module()))
    }

    pub fn memory(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.storage)[..self.bytes]
    }
}

/// The [`Array::cells`] of an array as an argument.
pub fn view<'a>(bytes: &'a [Cell<u8>], element: ScalarType, shape: &[usize]) -> Result<Argument<'a>> {
    match (element, element.bytes()) {
        (ScalarType::F32, _) => Argument::shared::<f32>(bytes, shape),
        (ScalarType::F64, _) => Argument::shared::<f64>(bytes, shape),
        (_, 1) => Argument::shared::<u8>(bytes, shape),
        (_, 2) => Argument::shared::<u16>(bytes, shape),
        (_, 4) => Argument::shared::<i32>(bytes, shape),
        (_, 8) => Argument::shared::<i64>(bytes, shape),
        _ => Argument::shared::<i128>(bytes, shape),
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
