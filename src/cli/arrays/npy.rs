//! NumPy's `.npy` format: a header in Python's syntax, and then the elements.

use regex_lite::Regex;

use super::dtype::Dtype;

const MAGIC: &[u8] = b"\x93NUMPY";

/// What a file says of its elements.
pub struct Header {
    /// The header as it was written.
    pub text: Vec<u8>,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    is_big_endian: bool,
    is_column_major: bool,
}

impl Header {
    /// The header of a row-major, little-endian array.
    pub fn new(dtype: Dtype, shape: Vec<usize>) -> Header {
        /// NumPy starts the data at a multiple of this.
        const ALIGNMENT: usize = 64;
        let sizes =
            Vec::from_iter(shape.iter().map(usize::to_string)).join(", ") + if shape.len() == 1 { "," } else { "" };
        let dictionary = format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({sizes}), }}", dtype.code());
        let start = MAGIC.len() + 4;
        let length = (start + dictionary.len() + 1).next_multiple_of(ALIGNMENT) - start;
        let padded = format!("{dictionary:0$}\n", length - 1);
        let text = [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat();
        Header { text, dtype, shape, is_big_endian: false, is_column_major: false }
    }

    /// Splits a file into its header and its data, or says what is wrong with it.
    pub fn split(file: &[u8]) -> Result<(Header, &[u8]), String> {
        let (dictionary, data) = split_dictionary(file).ok_or("not a .npy file")?;
        let dictionary = String::from_utf8_lossy(dictionary);
        let field = |name: &str, form: &str| {
            let pattern = Regex::new(&format!(r#"['"]{name}['"]\s*:\s*({form})"#)).expect("the pattern is valid");
            let value = pattern.captures(&dictionary).and_then(|found| found.get(1));
            value.map(|value| value.as_str()).ok_or(format!("its header has no valid '{name}'"))
        };
        let description = field("descr", r#"['"][^'"]*['"]|\["#)?;
        if description == "[" {
            return Err("its elements are records; save their bytes, with `array.view(numpy.uint8)`".into());
        }
        let code = description.trim_matches(['\'', '"', '<', '>', '|', '=']);
        let dtype = Dtype::from_code(code).ok_or(format!("programs cannot take elements of type {description}"))?;
        let sizes = field("shape", r"\([\d\sL,]*\)")?.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
        let shape: Vec<usize> =
            sizes.map(str::parse).collect::<Result<_, _>>().map_err(|_| "its shape is too large")?;
        let bytes = shape.iter().fold(dtype.bytes, |bytes, &size| bytes.saturating_mul(size));
        if data.len() != bytes {
            return Err(format!("the shape {shape:?} takes {bytes} bytes, but {} follow the header", data.len()));
        }
        let (is_big_endian, is_column_major) =
            (description.contains('>'), field("fortran_order", "True|False")? == "True");
        let text = file[..file.len() - bytes].to_vec();
        Ok((Header { text, dtype, shape, is_big_endian, is_column_major }, data))
    }

    /// Copies a file's data into memory, where it is row-major and little-endian.
    pub fn decode(&self, data: &[u8], memory: &mut [u8]) {
        self.for_each_run(data.len(), |in_file, in_memory, count| {
            memory[in_memory..][..count].copy_from_slice(&data[in_file..][..count])
        });
    }

    /// The whole file for the elements in `memory`.
    pub fn encode(&self, memory: &[u8]) -> Vec<u8> {
        let mut file = self.text.clone();
        file.resize(self.text.len() + memory.len(), 0);
        let data = &mut file[self.text.len()..];
        self.for_each_run(memory.len(), |in_file, in_memory, count| {
            data[in_file..][..count].copy_from_slice(&memory[in_memory..][..count])
        });
        file
    }

    /// Visits each run of bytes that the file and memory share, with its place in each and its length.
    fn for_each_run(&self, bytes: usize, mut visit: impl FnMut(usize, usize, usize)) {
        if !self.is_big_endian && !self.is_column_major {
            return visit(0, 0, bytes);
        }
        let (size, scalar) = (self.dtype.bytes, self.dtype.scalar_bytes());
        for in_file in 0..bytes / size {
            let in_memory = if self.is_column_major { self.row_major_position(in_file) } else { in_file };
            for byte in 0..size {
                let in_element = if self.is_big_endian { byte ^ (scalar - 1) } else { byte };
                visit(in_file * size + byte, in_memory * size + in_element, 1);
            }
        }
    }

    fn row_major_position(&self, mut column_major: usize) -> usize {
        let mut position = 0;
        for &size in &self.shape {
            position = position * size + column_major % size;
            column_major /= size;
        }
        position
    }
}

/// The header's dictionary, and what follows it. Its length takes two bytes in version 1, and four later.
fn split_dictionary(file: &[u8]) -> Option<(&[u8], &[u8])> {
    match *file.strip_prefix(MAGIC)? {
        [1, _, a, b, ref rest @ ..] => rest.split_at_checked(u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    }
}
