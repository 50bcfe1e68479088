//! Arrays in NumPy's `.npy` format.

use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use spirula_dialects::abi::ScalarType;
use spirula_jit::{Argument, Element, ViewMut};

use super::files;
use crate::{Error, Result};

/// An array that a kernel may change, and that is then saved in the format in which it came.
pub struct Array {
    /// The file's own header.
    header: Vec<u8>,
    element: ScalarType,
    shape: Vec<usize>,
    is_big_endian: bool,
    is_column_major: bool,
    /// Row-major and little-endian, and aligned for any element.
    storage: Vec<u128>,
    bytes: usize,
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |problem: String| Error::new(format!("cannot read {}: {problem}", files::display_name(path)));
        let file = files::read_bytes(path)?;
        let mut data = &file[..];
        let header =
            NpyHeader::from_reader(&mut data).map_err(|cause| invalid(format!("not a .npy file ({cause})")))?;
        let unsupported = || invalid(format!("kernels cannot take elements of type {}", header.dtype().descr()));
        let DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
        let element = match (ty.type_char(), ty.size_field()) {
            (TypeChar::Bool, 1) => ScalarType::Bool,
            (TypeChar::Int | TypeChar::Uint, bytes @ (1 | 2 | 4 | 8)) => ScalarType::Int(bytes as u32 * 8),
            (TypeChar::Float, 2) => ScalarType::F16,
            (TypeChar::Float, 4) => ScalarType::F32,
            (TypeChar::Float, 8) => ScalarType::F64,
            _ => return Err(unsupported()),
        };
        let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
        let bytes = shape.iter().fold(element.bytes() as usize, |bytes, &size| bytes.saturating_mul(size));
        if data.len() != bytes {
            return Err(invalid(format!(
                "the shape {shape:?} takes {bytes} bytes, but {} follow the header",
                data.len()
            )));
        }
        let mut array = Self {
            header: file[..file.len() - bytes].to_vec(),
            element,
            shape,
            is_big_endian: ty.endianness() == Endianness::Big,
            is_column_major: header.order() == Order::Fortran,
            storage: vec![0; bytes.div_ceil(16)],
            bytes,
        };
        let mut storage = std::mem::take(&mut array.storage);
        let own: &mut [u8] = bytemuck::cast_slice_mut(&mut storage);
        array.pair_bytes(|in_file, in_memory, count| {
            own[in_memory..][..count].copy_from_slice(&data[in_file..][..count])
        });
        array.storage = storage;
        Ok(array)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut file = self.header.clone();
        file.resize(self.header.len() + self.bytes, 0);
        let (data, own): (_, &[u8]) = (&mut file[self.header.len()..], bytemuck::cast_slice(&self.storage));
        self.pair_bytes(|in_file, in_memory, count| {
            data[in_file..][..count].copy_from_slice(&own[in_memory..][..count])
        });
        files::write_output(path, &file)
    }

    /// Gives each run of bytes that the file and the storage share: its place in each, and its length.
    fn pair_bytes(&self, mut pair: impl FnMut(usize, usize, usize)) {
        if !self.is_big_endian && !self.is_column_major {
            return pair(0, 0, self.bytes);
        }
        let size = self.element.bytes() as usize;
        for in_file in 0..self.bytes / size {
            let transposed = |(rest, position), &length: &usize| (rest / length, position * length + rest % length);
            let in_memory =
                if self.is_column_major { self.shape.iter().fold((in_file, 0), transposed).1 } else { in_file };
            for byte in 0..size {
                pair(
                    in_file * size + byte,
                    in_memory * size + if self.is_big_endian { size - 1 - byte } else { byte },
                    1,
                );
            }
        }
    }

    /// The array as an argument with its own type and shape.
    pub fn argument(&mut self) -> Result<Argument<'_>> {
        self.argument_of(self.element, self.shape.clone())
    }

    /// The same bytes as a row of `element`s.
    pub fn flat_argument(&mut self, element: ScalarType) -> Result<Argument<'_>> {
        self.argument_of(element, vec![self.bytes / element.bytes() as usize])
    }

    fn argument_of(&mut self, element: ScalarType, shape: Vec<usize>) -> Result<Argument<'_>> {
        match (element, element.bytes()) {
            (ScalarType::F32, _) => self.view::<f32>(&shape),
            (ScalarType::F64, _) => self.view::<f64>(&shape),
            (_, 1) => self.view::<u8>(&shape),
            (_, 2) => self.view::<u16>(&shape),
            (_, 4) => self.view::<i32>(&shape),
            _ => self.view::<i64>(&shape),
        }
    }

    fn view<T: Element>(&mut self, shape: &[usize]) -> Result<Argument<'_>> {
        let elements = &mut bytemuck::cast_slice_mut(&mut self.storage)[..self.bytes / size_of::<T>()];
        ViewMut::<T>::new(elements, shape).map(Argument::from)
    }
}
