//! The samples in the README and in `docs/`. Those in Rust run as doctests.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = Path::new(ROOT).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages =
        paths.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([Path::new(ROOT).join("README.md")]);
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

fn blocks<'t>(page: &'t str, language: &'t str) -> impl Iterator<Item = &'t str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn mlir_samples_verify() {
    for (path, page) in pages() {
        for sample in blocks(&page, "mlir") {
            spirula::parse(spirula::Source::new(path.display().to_string(), sample)).unwrap();
        }
    }
}

/// Whether the tools that a command line needs are there.
#[cfg(unix)]
fn can_run(line: &str) -> bool {
    let needs = [("--device vulkan", "vulkan"), ("c++ ", "c++"), ("mlir-opt-22 ", "mlir-opt-22")];
    needs.into_iter().all(|(words, tool)| !line.contains(words) || support::has(tool))
}

/// Each page's commands run in order, in a folder of their own that has `examples/`.
#[cfg(unix)]
#[test]
fn console_samples_print_what_they_show() {
    let binaries = Path::new(env!("CARGO_BIN_EXE_spirula")).parent().unwrap();
    let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    for (path, page) in pages() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), folder.path().join("examples")).unwrap();
        for sample in blocks(&page, "console").flat_map(|block| block.split("$ ").skip(1)) {
            let sample = sample.replace("\\\n", "");
            let (line, shown) = sample.split_once('\n').unwrap();
            if can_run(line) {
                let mut shell = Command::new("sh");
                let output = shell.current_dir(&folder).env("PATH", &search_path).args(["-c", line]).output().unwrap();
                let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
                assert_eq!(printed, shown, "{}: {line}", path.display());
            }
        }
    }
}

#[test]
fn links_lead_somewhere() {
    for (path, page) in pages() {
        let targets = page.split("```").step_by(2).flat_map(|prose| prose.split("](").skip(1));
        for target in targets.filter_map(|rest| rest.split([')', '#']).next()).filter(|target| !target.contains(':')) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}
