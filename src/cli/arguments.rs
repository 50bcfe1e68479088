//! MLIR's tools spell flags in ways that clap does not read. This rewrites them first.

use std::ffi::OsString;

use spirula_ir::{Diagnostic, Loc, PassRegistry};

/// Lets `-flag` stand for `--flag`, and turns each `--PASS=OPTIONS` into `--pass=PASS=OPTIONS`, which
/// keeps the passes in order.
pub fn normalize(words: &mut [OsString], command: &clap::Command, passes: Option<&PassRegistry>) {
    let flags = command
        .get_arguments()
        .flat_map(|it| it.get_long().into_iter().chain(it.get_all_aliases().into_iter().flatten()));
    let flags: Vec<&str> = flags.chain(["help", "version"]).collect();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let Some(flag) = word.to_str().and_then(|word| word.strip_prefix('-')) else { continue };
        let (has_two_dashes, flag) = flag.strip_prefix('-').map_or((false, flag), |flag| (true, flag));
        let name = flag.split('=').next().unwrap_or(flag);
        if flags.contains(&name) {
            *word = format!("--{flag}").into();
        } else if let Some(passes) = passes.filter(|_| has_two_dashes || name.len() > 1) {
            if passes.passes().any(|pass| pass.name == name) {
                *word = format!("--pass={flag}").into();
            } else if has_two_dashes || !name.starts_with('o') {
                refuse(name, flags.iter().copied().chain(passes.passes().map(|pass| pass.name)));
            }
        }
    }
}

fn refuse<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> ! {
    let unknown = Diagnostic::error(Loc::UNKNOWN, format!("there is no option or pass called '{name}'"));
    super::files::report(&unknown.help("--list-passes shows the passes").suggest(name, known).into());
    std::process::exit(2)
}
