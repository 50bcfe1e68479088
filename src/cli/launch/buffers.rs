//! The arrays behind the buffers of a launch. A file that is given twice is one array.

use std::path::{Path, PathBuf};

use spirula_dialects::abi::ScalarType;
use spirula_jit::Argument;

use super::arguments::{Assignment, Passed, Source};
use crate::Result;
use crate::cli::arrays::{self, Array, Dtype, ZEROS};
use crate::cli::numbers;

const BYTE: ScalarType = ScalarType::Int(8);

pub struct Buffers {
    arrays: Vec<Array>,
    /// One for each argument that is a buffer.
    views: Vec<View>,
}

struct View {
    array: usize,
    shape: Vec<usize>,
    /// The position that `--save` names it by.
    position: usize,
}

/// What is equal for two names of one file.
fn identity(text: &str) -> Option<PathBuf> {
    (!text.starts_with(ZEROS)).then(|| Path::new(text).canonicalize().unwrap_or_else(|_| text.into()))
}

impl Buffers {
    pub fn read(assigned: &Assignment) -> Result<Buffers> {
        let (mut arrays, mut files, mut views) = (Vec::new(), Vec::new(), Vec::new());
        for passed in &assigned.passed {
            let Passed::Buffer(Source { label, text, element, position }) = passed else { continue };
            let file = identity(text);
            let array = files.iter().position(|known| file.is_some() && *known == file).unwrap_or(arrays.len());
            if array == arrays.len() {
                arrays.push(Array::for_buffer(label, text, element.unwrap_or(BYTE))?);
                files.push(file);
            }
            let contents = &arrays[array];
            // SPIR-V has no shapes.
            let row_of = |element: ScalarType| vec![contents.memory().len() / element.bytes() as usize];
            let shape = match *element {
                None => row_of(BYTE),
                Some(element) if assigned.is_shader => {
                    contents.require_shader_type(label, element).map(|()| row_of(element))?
                }
                Some(element) => {
                    contents.require_type(label, element, Dtype::of(element)).map(|()| contents.shape_of_scalars())?
                }
            };
            views.push(View { array, shape, position: *position });
        }
        Ok(Buffers { arrays, views })
    }

    pub fn arguments(&mut self, assigned: &Assignment) -> Result<Vec<Argument<'_>>> {
        let (cells, mut views) = (Vec::from_iter(self.arrays.iter_mut().map(Array::cells)), self.views.iter());
        let argument = |passed: &Passed| match passed {
            Passed::Value(ty, lanes) => Ok(numbers::argument(*ty, lanes)),
            Passed::Buffer(source) => {
                let view = views.next().expect("each buffer has a view");
                arrays::view(cells[view.array], source.element.unwrap_or(BYTE), &view.shape)
            }
        };
        assigned.passed.iter().map(argument).collect()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        arrays::save(folder, self.views.iter().map(|view| (format!("arg{}", view.position), &self.arrays[view.array])))
    }
}
