//! NumPy's `.npz` format: a ZIP archive of `.npy` files.

use std::borrow::Cow;
use std::error::Error;
use std::io::{copy, sink};

use rawzip::{CompressionMethod, ZipArchive};

/// Whether a file starts as an archive does.
pub fn is_archive(file: &[u8]) -> bool {
    file.starts_with(b"PK")
}

/// The `.npy` file of the array with this name, or of the only one.
pub fn member<'a>(file: &'a [u8], name: Option<&str>) -> Result<Cow<'a, [u8]>, Box<dyn Error>> {
    let archive = ZipArchive::from_slice(file)?;
    let (mut entries, mut members) = (archive.entries(), Vec::new());
    while let Some(entry) = entries.next_entry()? {
        let path = String::from_utf8_lossy(entry.file_path().as_bytes());
        members.push((path.strip_suffix(".npy").unwrap_or(&path).to_owned(), entry));
    }
    let is_wanted = |own: &str| name.map_or(members.len() == 1, |name| name == own);
    let Some((_, entry)) = members.iter().find(|(own, _)| is_wanted(own)) else {
        let names: Vec<&str> = members.iter().map(|(own, _)| own.as_str()).collect();
        return Err(format!("name one of its arrays, as FILE.npz:NAME; it has [{}]", names.join(", ")).into());
    };
    let stored = archive.get_entry(entry.wayfinder())?;
    let (start, end) = stored.compressed_data_range();
    let data = &file[start as usize..end as usize];
    let content = match entry.compression_method() {
        CompressionMethod::STORE => Cow::Borrowed(data),
        CompressionMethod::DEFLATE => {
            let size = entry.uncompressed_size_hint().try_into()?;
            miniz_oxide::inflate::decompress_to_vec_with_limit(data, size).map_err(|why| why.to_string())?.into()
        }
        _ => return Err("its compression is not one of NumPy's".into()),
    };
    copy(&mut stored.verifying_reader(&*content), &mut sink())?;
    Ok(content)
}
