//! Running a program as C++.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use spirula::Module;
use spirula::backend::cpp::{CppOptions, write_cpp};
use spirula::lowering::to_emitc::convert_to_emitc;
use tempfile::TempDir;

use super::Finding;
use super::tools::{find, output_of};

const LANGUAGE: [&str; 3] = ["-std=c++17", "-ffp-contract=off", "-pipe"];
const HEADER: &str = "includes.h";

/// A C++ compiler.
pub(super) struct Compiler {
    path: PathBuf,
    /// Half of a compilation goes to the standard headers, so each set of `#include` lines is compiled only once. One
    /// set for all programs would hide a missing line.
    precompiled: Mutex<BTreeMap<String, TempDir>>,
    /// The flag for gold, which takes a third of the time of GNU's default linker.
    linker: Option<&'static str>,
}

fn cannot_start(cause: std::io::Error) -> Finding {
    Finding::of_error("cannot start", cause)
}

impl Compiler {
    /// The one that is installed, if any is.
    pub fn find() -> Option<Compiler> {
        let path = ["c++", "g++", "clang++"].into_iter().find_map(find)?;
        Some(Compiler { path, precompiled: Mutex::default(), linker: find("ld.gold").map(|_| "-fuse-ld=gold") })
    }

    /// What the program prints once it is translated and compiled.
    pub fn run(&self, module: &Module) -> Result<String, Finding> {
        let mut m = module.clone();
        let source = convert_to_emitc(&mut m, module.root()).and_then(|()| write_cpp(&m, &CppOptions::default()));
        let source = source.map_err(|error| Finding::of_error("is refused", m.report(error)))?;
        let (header, folder) = (self.header_of(&source)?, tempfile::tempdir().map_err(cannot_start)?);
        let program = folder.path().join("program");
        let files = ["-include", &header.to_string_lossy(), "-x", "c++", "-", "-o", &program.to_string_lossy()];
        output_of(&self.path, &[&LANGUAGE, self.linker.as_slice(), &files].concat(), source.as_bytes())?;
        output_of(&program, &[], &[])
    }

    /// A header with the `#include` lines of `source`, and its compiled form beside it.
    fn header_of(&self, source: &str) -> Result<PathBuf, Finding> {
        let includes: String = source.split_inclusive('\n').filter(|line| line.starts_with("#include")).collect();
        let mut precompiled = self.precompiled.lock().expect("no holder of the lock panics");
        if !precompiled.contains_key(&includes) {
            let folder = tempfile::tempdir().map_err(cannot_start)?;
            self.precompile(&includes, &folder.path().join(HEADER))?;
            precompiled.insert(includes.clone(), folder);
        }
        Ok(precompiled[&includes].path().join(HEADER))
    }

    fn precompile(&self, text: &str, header: &Path) -> Result<(), Finding> {
        std::fs::write(header, text).map_err(cannot_start)?;
        let files = ["-x", "c++-header", &header.to_string_lossy(), "-o", &format!("{}.gch", header.display())];
        output_of(&self.path, &[&LANGUAGE[..], &files].concat(), &[]).map(drop)
    }
}
