//! `spirula reduce`: shrinks a file while a command finds it interesting.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use spirula_ir::ParseOptions;

use super::files;
use crate::{Error, Module, Result, reduce};

const EXAMPLES: &str = "\
The shell runs COMMAND on each candidate, whose path stands for {} or else is added at the end.
Exit status 0 means that the candidate is interesting. A file that does not parse is shrunk by lines.

Examples:
  spirula reduce big.mlir --test 'spirula compile {} -o /dev/null 2>&1 | grep -q \"needs Float64\"'
  spirula reduce big.mlir --test ./still-wrong.sh -o small.mlir";

/// Shrink a file for as long as a command finds it interesting
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Reduce {
    /// The MLIR text
    file: PathBuf,
    /// The command that tells whether a candidate is interesting
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// Where to write the result
    #[arg(short, default_value = "-", value_name = "OUT")]
    output: PathBuf,
    /// How long the command may take [default: 2 seconds, and ten times what it takes on FILE]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

impl Reduce {
    pub fn run(self) -> Result<()> {
        let source = files::read_source(&self.file)?;
        let folder =
            tempfile::tempdir().map_err(|cause| Error::new(format!("cannot make a temporary folder: {cause}")))?;
        let given = self.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        let mut test = Test::new(&self.test, folder.path().join("candidate.mlir"), given.unwrap_or(Duration::MAX))?;

        let start = Instant::now();
        if !test.holds_for(source.text())? {
            let error = Error::new(format!("the test does not find {} interesting", files::display_name(&self.file)));
            return Err(error.help("the command must exit with status 0 for the file as it is"));
        }
        test.timeout = given.unwrap_or(Duration::from_secs(2) + 10 * start.elapsed());

        let mut holds = |text: &str| test.holds_for(text).unwrap_or(false);
        let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
        let text = source.text().to_owned();
        let reduced = match Module::parse(source, crate::dialects::registry(), options) {
            Ok(module) if holds(&module.to_string()) => reduce::module(module, |m| holds(&m.to_string())).to_string(),
            _ => reduce::lines(&text, holds),
        };
        files::note(&format!(
            "{} lines became {}, in {} tests",
            text.lines().count(),
            reduced.lines().count(),
            test.runs
        ));
        files::write_output(&self.output, reduced.as_bytes())
    }
}

struct Test {
    script: String,
    candidate: PathBuf,
    timeout: Duration,
    runs: usize,
}

impl Test {
    fn new(command: &str, candidate: PathBuf, timeout: Duration) -> Result<Test> {
        let path = quoted(&candidate).ok_or_else(|| Error::new("the temporary folder's path cannot be quoted"))?;
        let script = if command.contains("{}") { command.replace("{}", &path) } else { format!("{command} {path}") };
        Ok(Test { script, candidate, timeout, runs: 0 })
    }

    fn holds_for(&mut self, text: &str) -> Result<bool> {
        self.runs += 1;
        files::write_output(&self.candidate, text.as_bytes())?;
        self.exits_with_success().map_err(|cause| Error::new(format!("cannot run the test: {cause}")))
    }

    fn exits_with_success(&self) -> std::io::Result<bool> {
        let mut command = shell(&self.script);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let start = Instant::now();
        while start.elapsed() < self.timeout {
            match child.try_wait()? {
                Some(status) => return Ok(status.success()),
                None => std::thread::sleep((start.elapsed() / 20).max(Duration::from_micros(500))),
            }
        }
        // A candidate can loop forever, in a process that the shell has started.
        let stop = if cfg!(windows) { "taskkill /F /T /PID " } else { "kill -9 -" };
        shell(&format!("{stop}{}", child.id())).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        child.kill().and_then(|()| child.wait()).map(|_| false)
    }
}

fn quoted(path: &Path) -> Option<String> {
    let text = path.to_str()?;
    if cfg!(windows) { Some(format!("\"{text}\"")) } else { shlex::try_quote(text).ok().map(Into::into) }
}

/// A script's process, which leads a group of its own.
#[cfg(unix)]
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    std::os::unix::process::CommandExt::process_group(command.args(["-c", script]), 0);
    command
}

#[cfg(windows)]
fn shell(script: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(command.arg("/C"), script);
    command
}
