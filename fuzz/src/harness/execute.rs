//! Running a program, and comparing what it printed.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use spirula::{CancelToken, Captured, Module, Options, Runner, device};

use super::Finding;

/// How long a property may take to interpret a program that has passed through something else.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// What a program printed, and the error that ended it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(super) struct Run {
    pub output: String,
    pub error: Option<String>,
}

impl Run {
    pub fn of(module: Module, options: Options) -> Run {
        let captured = Captured::new();
        let error = Runner::new(options.output(captured.clone())).run(module).err();
        Run { output: captured.take(), error: error.map(|error| error.to_string()) }
    }

    pub fn interpreted(module: Module, limit: Duration) -> Result<Run, Finding> {
        let interpreter = device::open("interpreter").map_err(|error| Finding::of_error("cannot start", error))?;
        let token = CancelToken::new();
        let options = Options::new().device(interpreter).cancellable(&token);
        guarded(limit, move || Run::of(module, options)).inspect_err(|_| token.cancel())
    }

    /// Checks that the program ran to its end, and printed `expected`.
    pub fn prints(&self, expected: &str) -> Result<(), Finding> {
        if let Some(error) = &self.error {
            return Err(Finding::of_error("stops", error));
        }
        let same = self.output.lines().zip(expected.lines()).take_while(|(found, wanted)| found == wanted).count();
        match [&self.output, expected].map(|text| text.lines().nth(same)) {
            [None, None] => Ok(()),
            [found, wanted] => {
                let [found, wanted] = [found, wanted].map(|line| line.unwrap_or("nothing"));
                Err(Finding::new(
                    "prints something else",
                    format!("line {} is {found}, and should be {wanted}", same + 1),
                ))
            }
        }
    }
}

/// Does a job on a thread of its own, which is left behind if it takes longer than `limit`.
pub(super) fn guarded<T: Send + 'static>(
    limit: Duration,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Finding> {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::spawn(move || _ = sender.send(job()));
    receiver.recv_timeout(limit).map_err(|error| match error {
        RecvTimeoutError::Timeout => Finding::new("does not end", format!("no result after {limit:.1?}")),
        RecvTimeoutError::Disconnected => {
            let payload = thread.join().expect_err("only a panic ends the job with no result");
            let message =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
            Finding::of_error("panics", message.unwrap_or("for no stated reason"))
        }
    })
}
