//! Runs a fuzzing campaign.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use spirula_fuzz::{Campaign, Harness, Program};

/// Checks random programs on every pass, device and peer, and prints a shrunk program if one fails.
#[derive(Parser)]
#[command(name = "spirula-fuzz")]
struct Arguments {
    /// The seed of the first program; each further one has the next
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many programs to check
    #[arg(long, default_value_t = 1000)]
    cases: u64,
    /// Generate programs on tensors
    #[arg(long)]
    tensors: bool,
    /// How many to check at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<usize>,
    /// Check only the properties whose names start with one of these
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out the properties whose names start with one of these
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    skip: Vec<String>,
    /// Go on after a failure, and report one program for each distinct symptom
    #[arg(long)]
    keep_going: bool,
    /// Report failures without shrinking, and without their programs
    #[arg(long)]
    no_shrink: bool,
    /// Print the program of the seed, and check nothing
    #[arg(long)]
    print: bool,
}

fn main() -> ExitCode {
    let Arguments { seed, cases, tensors, jobs, only, skip, keep_going, no_shrink, print } = Arguments::parse();
    let programs = if tensors { Program::on_tensors_from_seed } else { Program::from_seed };
    if print {
        print!("{}", programs(seed).text);
        return ExitCode::SUCCESS;
    }
    let all = Harness::everything();
    if let Some(unknown) = only.iter().find(|prefix| !all.names().any(|name| name.starts_with(*prefix))) {
        eprintln!(
            "error: no property is called '{unknown}'; here there are {}",
            all.names().collect::<Vec<_>>().join(", ")
        );
        return ExitCode::from(2);
    }
    let is_among = |name: &str, prefixes: &[String]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let harness = all.only(|name| (only.is_empty() || is_among(name, &only)) && !is_among(name, &skip));
    eprintln!("properties: {}", harness.names().collect::<Vec<_>>().join(", "));

    let style =
        ProgressStyle::with_template("{wide_bar} {pos}/{len}, seed {msg}, {eta} left").expect("the template is valid");
    let bar = ProgressBar::new(cases).with_style(style);
    let jobs = jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let (coverage, failures) = Campaign { programs, seed, cases, jobs, keep_going }.run(&harness, |seed| {
        bar.set_message(seed.to_string());
        bar.inc(1);
    });
    let checked = bar.position();
    bar.finish_and_clear();
    eprintln!("{coverage}\n{} of {checked} programs failed, in {:.0?}", failures.len(), bar.elapsed());

    // Shrinking meets the same panic again and again.
    std::panic::set_hook(Box::new(|_| {}));
    let mut symptoms = BTreeSet::new();
    for (&seed, failure) in &failures {
        if no_shrink {
            println!("// seed {seed}: {failure}");
        } else if symptoms.insert((&failure.property, &failure.finding.symptom, failure.finding.culprit)) {
            eprintln!("shrinking the program of seed {seed}");
            println!("// seed {seed}\n{}", harness.shrink(programs(seed), failure.clone()));
        }
    }
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
