//! The flags that `run` and `launch` share.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use spirula_jit::{Buffered, CpuLevel, Emit, Options, device};

use super::files;
use super::tracing::Tracing;
use crate::Result;

#[derive(clap::Args)]
pub struct Execution {
    /// Where kernels run; `spirula devices` describes each
    #[arg(long, default_value = "cpu", value_parser = PossibleValuesParser::new(device::names()))]
    device: String,
    /// Use at most this many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,
    /// Use no vector instructions beyond these [default: all that the processor has]
    #[arg(long, value_name = "LEVEL", value_parser = PossibleValuesParser::new(CpuLevel::NAMED.map(|it| it.0)))]
    cpu: Option<String>,
    /// Write the seconds spent compiling, running and in kernels to standard error
    #[arg(long)]
    time: bool,
    /// Leave out bounds and division checks; a faulty program may then crash
    #[arg(long)]
    unchecked: bool,
    /// The lanes of a subgroup: 4, 8, 16, 32 or 64 [default: 32, or the driver's]
    #[arg(long, value_name = "N")]
    subgroup_size: Option<u32>,
    /// Let float ops be fused, reordered and approximated
    #[arg(long)]
    fast_math: bool,
    /// Fail an allocation that takes the program beyond this many bytes: 65536, 64M, 2G
    #[arg(long, value_name = "BYTES", value_parser = super::numbers::parse_bytes)]
    memory_limit: Option<usize>,
    /// Stop the program after this many seconds, and show the line that was running
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Print the code that is compiled for the CPU, and do not run it
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,
    /// Compile soonest, with no optimization
    #[arg(long = "O0", group = "level")]
    level_0: bool,
    /// Optimize, but use neither threads nor lanes for host loops
    #[arg(long = "O1", group = "level")]
    level_1: bool,
    /// Optimize fully (the default); --O3 is the same
    #[arg(long = "O2", alias = "O3", group = "level")]
    level_2: bool,
    /// Say for each hot loop whether it runs on threads and lanes, and if not, why not
    #[arg(long)]
    remarks: bool,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stage {
    /// The MLIR that the code generator receives
    Core,
    /// Cranelift's IR
    Clif,
    /// Machine instructions
    Asm,
}

impl Execution {
    /// Whether the code is only to be shown.
    pub fn only_compiles(&self) -> bool {
        self.emit.is_some()
    }

    pub fn uses_driver(&self) -> bool {
        self.device.starts_with("vulkan")
    }

    pub fn report_times(&self, compile: Duration, run: Duration, kernel: Duration) {
        for (what, time) in [("compile", compile), ("run", run), ("kernel", kernel)].into_iter().filter(|_| self.time) {
            files::note(&format!("{what}-seconds: {:.9}", time.as_secs_f64()));
        }
    }

    #[allow(unsafe_code, reason = "passes on the user's choice")]
    pub fn options(&self) -> Result<Options> {
        let level = [self.level_0, self.level_1].iter().position(|&given| given).unwrap_or(2);
        let mut options = Options::new()
            .device(device::open(&self.device)?)
            .threads(self.threads.unwrap_or(0) as usize)
            .optimization(level as u8)
            .fast_math(self.fast_math)
            .trace(self.tracing.trace(&crate::passes())?.remarks(self.remarks))
            .output(Buffered::new(StandardOutput));
        options = match self.subgroup_size {
            Some(_) if self.uses_driver() => return Err(crate::Error::new("a driver chooses its own subgroup size")),
            Some(lanes) => options.subgroup_size(lanes)?,
            None => options,
        };
        if let Some(bytes) = self.memory_limit {
            options = options.memory_limit(bytes);
        }
        if let Some(time) = self.timeout {
            options = options.timeout(time);
        }
        if let Some(level) = &self.cpu {
            options = options.cpu(level.parse()?);
        }
        options = match self.emit {
            Some(Stage::Core) => options.emit(Emit::Core),
            Some(Stage::Clif) => options.emit(Emit::Clif),
            Some(Stage::Asm) => options.emit(Emit::Assembly),
            None => options,
        };
        // SAFETY: the process runs nothing but the program, which its user chose to run this way.
        Ok(unsafe { if self.unchecked { options.unchecked() } else { options.trust_spirv() } })
    }
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| "expected a number of seconds, such as 2.5".into())
}

/// Ends the process quietly once nobody reads on.
struct StandardOutput;

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(exit_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(exit_if_closed)
    }
}

fn exit_if_closed(error: &io::Error) {
    if error.kind() == ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
}
