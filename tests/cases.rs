//! Runs `spirula` on each `.mlir` file under `tests/cases`, and compares what it prints with the
//! `.expected` file beside it. With `BLESS=1` it writes that file.
//!
//! A case has one or more lines `// RUN: ARGUMENTS`, which must all print the same. The file's name
//! is added to the arguments. `|` feeds the output to another `spirula` command, and `!` before the
//! last command expects exit status 1. `// REQUIRES: TOOL` skips the case where that is missing.

mod support;

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let trials = cases_in(&root).into_iter().map(|case| {
        let name = case.strip_prefix(&root).unwrap().with_extension("");
        Trial::test(name.display().to_string(), move || run_case(&case))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn cases_in(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    let cases = entries.into_iter().flat_map(|path| if path.is_dir() { cases_in(&path) } else { vec![path] });
    cases.filter(|path| path.extension().is_some_and(|extension| extension == "mlir")).collect()
}

fn run_case(case: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(case)?;
    let directives = |prefix: &'static str| text.lines().filter_map(move |line| line.strip_prefix(prefix));
    if !directives("// REQUIRES: ").flat_map(str::split_whitespace).all(support::has) {
        return Ok(());
    }
    assert!(directives("// RUN: ").next().is_some(), "the case has no RUN line");
    let expected_file = case.with_extension("expected");
    for (index, line) in directives("// RUN: ").enumerate() {
        let printed = run_line(case, line)?;
        if index == 0 && std::env::var_os("BLESS").is_some() {
            std::fs::write(&expected_file, &printed)?;
        }
        let expected = std::fs::read_to_string(&expected_file)?;
        if printed != expected {
            let same = printed.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count();
            let [got, wanted] = [&printed, &expected].map(|text| text.lines().nth(same).unwrap_or("the end"));
            return Err(format!("`{line}`, line {}:\n     got: {got}\nexpected: {wanted}", same + 1).into());
        }
    }
    Ok(())
}

/// What a line's last command prints: its standard output, then its standard error if it fails.
fn run_line(case: &Path, line: &str) -> Result<String, Failed> {
    let words = shlex::split(line).ok_or("unbalanced quotes")?;
    let mut output: Option<Output> = None;
    for command in words.split(|word| word == "|") {
        let (status, arguments) = if command[0] == "!" { (1, &command[1..]) } else { (0, command) };
        let mut spirula = support::spirula();
        spirula.current_dir(case.parent().unwrap()).args(arguments).stdin(Stdio::null());
        let piped = tempfile::NamedTempFile::new()?;
        match output {
            None => spirula.arg(case.file_name().unwrap()),
            Some(earlier) => std::fs::write(&piped, earlier.stdout)
                .and_then(|()| piped.reopen())
                .map(|it| spirula.arg("-").stdin(it))?,
        };
        let ran = spirula.output()?;
        if ran.status.code() != Some(status) {
            return Err(format!("`{line}` ended with {}\n{}", ran.status, String::from_utf8_lossy(&ran.stderr)).into());
        }
        output = Some(ran);
    }
    let Output { status, stdout, stderr } = output.expect("a line has a command");
    Ok(String::from_utf8_lossy(&[stdout, if status.success() { Vec::new() } else { stderr }].concat()).into_owned())
}
