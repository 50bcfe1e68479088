//! Comparing the ways in which two runs of a faulty program end.

use super::Finding;
use super::execute::Run;

/// Words of the messages of the faults that programs commit on purpose. Compiled code must find each of them too.
const CHECKED: [&str; 3] = ["out of bounds for", "division by zero", "division overflows"];

pub(super) fn is_checked(error: &str) -> bool {
    error.lines().next().is_some_and(|line| CHECKED.iter().any(|words| line.contains(words)))
}

fn is_in_kernel(error: &str) -> bool {
    error.contains(" thread (")
}

/// The file, line and column of an error.
fn place(error: &str) -> &str {
    error.split_once(": error: ").map_or("", |(place, _)| place)
}

impl Run {
    /// Checks that the program did what the interpreter's run `reference` did: it printed the same, and then stopped at
    /// the same op if that did. The threads of a kernel run in any order, so there any fault will do.
    pub fn agrees_with(&self, reference: &Run) -> Result<(), Finding> {
        let Some(wanted) = &reference.error else { return self.prints(&reference.output) };
        let Some(found) = &self.error else { return Err(Finding::new("misses a fault", wanted)) };
        if !is_checked(found) || !is_in_kernel(wanted) && place(found) != place(wanted) {
            return Err(another_fault(found, wanted));
        }
        Run { error: None, ..self.clone() }.prints(&reference.output)
    }

    /// Checks that a fault of host code has the very message that it has in `other`.
    pub fn has_message_of(&self, other: &Run) -> Result<(), Finding> {
        match self.error.as_ref().zip(other.error.as_ref()) {
            Some((found, wanted)) if found != wanted && !is_in_kernel(wanted) => Err(another_fault(found, wanted)),
            _ => Ok(()),
        }
    }
}

fn another_fault(found: &str, wanted: &str) -> Finding {
    Finding::new("fails in another way", format!("{found}\nin place of\n{wanted}"))
}

#[test]
fn a_fault_is_required_and_must_be_the_same() {
    let run = |error: Option<&str>| Run { output: "1\n".into(), error: error.map(Into::into) };
    let reference = run(Some("a.mlir:3:5: error: division by zero"));
    let symptom = |error| run(error).agrees_with(&reference).err().map(|finding| finding.symptom);
    assert_eq!(symptom(Some("a.mlir:3:5: error: division by zero")), None);
    assert_eq!(symptom(None).as_deref(), Some("misses a fault"));
    assert_eq!(symptom(Some("a.mlir:4:5: error: division by zero")).as_deref(), Some("fails in another way"));
    assert_eq!(symptom(Some("a.mlir:3:5: error: the device is lost")).as_deref(), Some("fails in another way"));
}
