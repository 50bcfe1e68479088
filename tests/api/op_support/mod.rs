//! Compiles every op on every type for every target, and writes the outcome as `docs/support.md`.

mod samples;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use spirula::dialects::spirv::{Capability, TargetEnv, Version};
use spirula::{CompileOptions, Target};

use self::samples::Sample;
use crate::support;

const DIALECTS: &[&str] =
    &["affine", "arith", "cf", "complex", "func", "gpu", "index", "math", "memref", "scf", "ub", "vector"];

/// A column of the table: a SPIR-V target with the command that validates it.
struct Column {
    name: &'static str,
    target: Target,
    validator: &'static [&'static str],
}

fn columns() -> [Column; 4] {
    let bare = TargetEnv::new(Version::V1_3, &[Capability::Shader], &[]);
    let vulkan = &["spirv-val", "--target-env", "vulkan1.1"];
    [
        Column { name: "Vulkan", target: Target::Vulkan11, validator: vulkan },
        Column { name: "Vulkan, no features", target: Target::Device(Box::new(bare)), validator: vulkan },
        Column { name: "WebGPU", target: Target::WebGpu, validator: vulkan },
        Column { name: "OpenCL", target: Target::OpenCl, validator: &["spirv-val", "--target-env", "spv1.3"] },
    ]
}

/// Whether each sample compiles. Those that do must be valid, and the others must say where they fail.
fn try_column(samples: &[Sample], column: &Column) -> Vec<bool> {
    let options = CompileOptions { target: column.target.clone(), ..CompileOptions::default() };
    let compiles = |sample: &Sample| {
        let outcome = spirula::compile_module(spirula::parse(sample.module("kernels")).unwrap(), &options);
        outcome.inspect_err(|error| assert!(error.position().is_some(), "{error}")).is_ok()
    };
    let outcomes: Vec<bool> = samples.iter().map(compiles).collect();
    if support::has(column.validator[0]) {
        let accepted: Vec<&Sample> =
            samples.iter().zip(&outcomes).filter(|(_, ok)| **ok).map(|(sample, _)| sample).collect();
        let flaws: Vec<String> = accepted.chunks(64).flat_map(|some| flaws(some, &options, column.validator)).collect();
        assert!(flaws.is_empty(), "invalid SPIR-V for {}:\n{}", column.name, flaws.join("\n"));
    }
    outcomes
}

/// What the validator says of some samples. They share a binary, until that proves invalid.
fn flaws(samples: &[&Sample], options: &CompileOptions, validator: &[&str]) -> Vec<String> {
    let text: String =
        samples.iter().enumerate().map(|(number, sample)| sample.module(&format!("m{number}"))).collect();
    let file = tempfile::Builder::new().suffix(".spv").tempfile().unwrap();
    std::fs::write(&file, spirula::compile(text, options).unwrap().bytes()).unwrap();
    let output = Command::new(validator[0]).args(&validator[1..]).arg(file.path()).output().unwrap();
    match samples {
        _ if output.status.success() => Vec::new(),
        [sample] => vec![format!("{} on {}: {}", sample.ops[0], sample.ty, String::from_utf8_lossy(&output.stderr))],
        _ => samples.chunks(samples.len().div_ceil(2)).flat_map(|half| flaws(half, options, validator)).collect(),
    }
}

fn try_cpu(samples: &[Sample]) -> Vec<bool> {
    let compiles = |sample: &Sample| {
        spirula::Kernels::new(spirula::parse(sample.module("kernels")).unwrap(), &spirula::Options::new())
    };
    samples.iter().map(|sample| compiles(sample).is_ok()).collect()
}

/// `yes`, `no`, or the types on which an op fails.
fn cell(samples: &[Sample], outcomes: &[bool], op: &str) -> String {
    let tried = || samples.iter().zip(outcomes).filter(|(sample, _)| sample.ops.contains(&op));
    let mut failing: Vec<&str> = tried().filter(|(_, ok)| !**ok).map(|(sample, _)| sample.ty).collect();
    failing.sort_unstable();
    failing.dedup();
    match failing.len() {
        0 => "yes".to_owned(),
        _ if tried().all(|(_, ok)| !ok) => "no".to_owned(),
        _ => format!("not {}", failing.join(", ")),
    }
}

fn code_list(ops: &[&str]) -> String {
    ops.iter().map(|op| format!("`{op}`")).collect::<Vec<_>>().join(", ")
}

#[test]
fn the_support_table_is_current() {
    let (samples, columns) = (samples::all(), columns());
    let outcomes: Vec<Vec<bool>> = std::thread::scope(|scope| {
        let threads = columns.each_ref().map(|column| scope.spawn(|| try_column(&samples, column)));
        [try_cpu(&samples)].into_iter().chain(threads.map(|thread| thread.join().unwrap())).collect()
    });
    let (host, nowhere) = (samples::listed_as("host"), samples::listed_as("nowhere"));
    let mut page = include_str!("introduction.md").to_owned();
    let registry = spirula::dialects::registry();
    for &dialect in DIALECTS {
        let mut rows: BTreeMap<Vec<String>, Vec<&str>> = BTreeMap::new();
        let ops = registry.dialect(dialect).unwrap().all_ops().map(|def| def.name);
        for op in ops.filter(|op| !host.contains(op) && !nowhere.contains(op)) {
            assert!(samples.iter().any(|sample| sample.ops.contains(&op)), "{op} has no sample");
            let cells = outcomes.iter().map(|outcomes| cell(&samples, outcomes, op)).collect();
            rows.entry(cells).or_default().push(&op[dialect.len() + 1..]);
        }
        let names = columns.each_ref().map(|column| column.name).join(" | ");
        write!(page, "\n## {dialect}\n\n| Ops | CPU | {names} |\n|---|---|---|---|---|---|\n").unwrap();
        for (cells, mut ops) in rows.into_iter().rev() {
            ops.sort_unstable();
            writeln!(page, "| {} | {} |", code_list(&ops), cells.join(" | ")).unwrap();
        }
    }
    page += "\n## Tensors\n\n[Tensor programs](tensors.md) may use these ops, on every device.\n\n";
    for dialect in ["tensor", "linalg", "bufferization"] {
        let ops = registry.dialect(dialect).unwrap().all_ops().map(|def| def.name).filter(|op| !nowhere.contains(op));
        let mut ops: Vec<&str> = ops.map(|op| &op[dialect.len() + 1..]).collect();
        ops.sort_unstable();
        writeln!(page, "- `{dialect}`: {}.", code_list(&ops)).unwrap();
    }
    write!(page, "\n## Other ops\n\nOnly in host code: {}.\n", code_list(&host)).unwrap();
    write!(page, "\nRead and printed, but not compiled: {}.\n", code_list(&nowhere)).unwrap();

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/support.md");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/support.md is out of date: run this test with BLESS=1"
    );
}

mod running {
    use spirula::{Captured, Options, Runner, device};

    use super::samples::{self, Sample};
    use crate::support;

    /// A declared target without narrow types makes a device emulate them.
    const EMULATING: &str =
        ", spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>";

    fn run(sample: &Sample, options: &Options, attributes: &str) -> spirula::Result<String> {
        let text = format!("module attributes {{gpu.container_module{attributes}}} {{\n{}\n}}", sample.program());
        let output = Captured::default();
        Runner::new(options.clone().output(output.clone())).run(spirula::parse(text).unwrap())?;
        Ok(output.take())
    }

    /// Tries every eleventh sample, so that ops and types both vary. `ALL_SAMPLES=1` tries all.
    #[test]
    fn samples_run_as_the_interpreter_does() {
        let on = |name| Options::new().device(device::open(name).unwrap());
        let (interpreter, mut runs) = (on("interpreter"), vec![("cpu", on("cpu"), "")]);
        if support::has("vulkan") {
            runs.extend([("vulkan", on("vulkan"), ""), ("vulkan, emulating", on("vulkan"), EMULATING)]);
        }
        let stride = if std::env::var_os("ALL_SAMPLES").is_some() { 1 } else { 11 };
        let mut differences = Vec::new();
        for sample in samples::all().iter().step_by(stride) {
            if spirula::compile(sample.module("kernels"), &Default::default()).is_err() {
                continue;
            }
            let run = |options, attributes| {
                run(sample, options, attributes).unwrap_or_else(|error| error.message().to_owned())
            };
            let wanted = run(&interpreter, "");
            let is_narrow = matches!(sample.ty, "i1" | "i8" | "i16" | "f16" | "bf16");
            for (name, options, attributes) in runs.iter().filter(|run| is_narrow || run.2.is_empty()) {
                let difference = sample.difference(&run(options, attributes), &wanted);
                differences.extend(difference.map(|difference| format!("{name}: {difference}")));
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}
