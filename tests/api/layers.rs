//! The top-level modules of a crate form layers: none uses another that uses it in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The code of a file, or of all files in a folder, without comments.
fn code_in(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The first name of each path that starts with `crate::`, which may be a list in braces.
fn names_after_crate(code: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut starts_path) = (0, true);
        for token in rest.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let name = token.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            if !name.is_empty() && std::mem::take(&mut starts_path) {
                names.insert(name);
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            starts_path |= depth == 1 && token.ends_with(',');
            if depth <= 0 || (!rest.starts_with('{')) {
                break;
            }
        }
    }
    names
}

/// The modules of a crate that are part of a cycle, each with those of them that it uses.
fn tangled(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("src");
    let mut uses = BTreeMap::new();
    for path in sources.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap().to_owned(), code_in(&path));
        let others: BTreeSet<String> =
            names_after_crate(&code).into_iter().filter(|&it| it != module).map(Into::into).collect();
        uses.insert(module, others);
    }
    assert!(uses.len() > 4, "the sources of {folder} were not found");
    // Peels off the top and the bottom layer until nothing changes.
    loop {
        let before = uses.clone();
        uses.values_mut().for_each(|used| used.retain(|other| before.contains_key(other)));
        uses.retain(|module, used| !used.is_empty() && before.values().any(|others| others.contains(module)));
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn paths_are_found_in_lists_too() {
    let code = "use crate::{a::{x, y}, b};\nlet _ = crate::c::z(d, e);";
    assert_eq!(names_after_crate(code), ["a", "b", "c"].into());
}

#[test]
fn the_engine_has_layers() {
    assert_eq!(tangled("jit"), BTreeMap::new());
}

#[test]
fn the_lowering_has_layers() {
    assert_eq!(tangled("lowering"), BTreeMap::new());
}

#[test]
fn the_runtimes_dialect_and_the_abi_are_in_no_cycle() {
    let tangled = tangled("dialects");
    assert!(["rt", "abi", "ub"].iter().all(|&module| !tangled.contains_key(module)), "{tangled:?}");
}
