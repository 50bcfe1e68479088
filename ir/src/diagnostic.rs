//! Errors: a cheap [`Diagnostic`] while the module is at hand, and a self-contained [`Error`] for
//! the caller.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::{Loc, Module, Op, Position};

/// The result of work on a module.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// What sort of thing went wrong, for a caller that handles some errors and passes others on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not parse, or the module does not verify.
    InvalidIr,
    /// The program is valid, but cannot be compiled for this target or run on this device.
    Unsupported,
    /// A name, an argument or a launch size does not fit the program.
    InvalidArgument,
    /// The program accessed memory outside a buffer.
    OutOfBounds,
    /// The program met another fault, such as a division by zero or a failed assertion.
    Fault,
    /// The system, the device or the memory limit has no room.
    OutOfMemory,
    /// The program's calls nest too deeply.
    StackOverflow,
    /// The call was cancelled.
    Cancelled,
    /// The call ran past its deadline.
    TimedOut,
    /// A closure that the program called failed or panicked. Its own error is the `source`.
    HostFunction,
    /// The device and all its buffers are lost. It must be opened again.
    DeviceLost,
    /// What the program printed could not be written.
    Output,
    /// None of these.
    #[default]
    Other,
}

impl ErrorKind {
    /// An error of this kind that has no place in any source.
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(message).or_kind(self)
    }
}

/// What went wrong, and where in a module. [`Module::report`] turns it into an [`Error`].
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Finding<Loc>>);

#[derive(Clone, Debug)]
struct Finding<Place> {
    place: Place,
    message: String,
    labels: Vec<(Place, String)>,
    help: Option<String>,
    kind: ErrorKind,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// Further errors of the same run, which have none of their own.
    others: Vec<Finding<Place>>,
}

impl<Place> Finding<Place> {
    fn new(place: Place, message: String) -> Box<Self> {
        let (labels, help, source, others) = Default::default();
        Box::new(Finding { place, message, labels, help, kind: ErrorKind::Other, source, others })
    }

    fn or_kind(mut self: Box<Self>, kind: ErrorKind) -> Box<Self> {
        if self.kind == ErrorKind::Other {
            self.kind = kind;
        }
        self
    }
}

impl Diagnostic {
    /// An error at `loc`.
    #[cold]
    pub fn error(loc: Loc, message: impl Into<String>) -> Diagnostic {
        Diagnostic(Finding::new(loc, message.into()))
    }

    /// Gives it a kind, unless it has one.
    pub fn or_kind(self, kind: ErrorKind) -> Diagnostic {
        Diagnostic(self.0.or_kind(kind))
    }

    /// Points to a second place that explains the error.
    pub fn label(mut self, loc: Loc, message: impl Into<String>) -> Diagnostic {
        self.0.labels.push((loc, message.into()));
        self
    }

    /// Says what the user can do about it.
    pub fn help(mut self, advice: impl Into<String>) -> Diagnostic {
        self.0.help = Some(advice.into());
        self
    }

    /// Adds another error, which prints after this one.
    pub fn and(mut self, mut other: Diagnostic) -> Diagnostic {
        let further = std::mem::take(&mut other.0.others);
        self.0.others.extend([*other.0].into_iter().chain(further));
        self
    }

    /// Suggests the candidate that `misspelt` is closest to, if one is close.
    pub fn suggest<'a>(self, misspelt: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        let distance = |candidate: &str| strsim::osa_distance(misspelt, candidate);
        let plausible = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(misspelt.len()) <= 8);
        match plausible.min_by_key(|candidate| distance(candidate)) {
            Some(best) if distance(best) <= misspelt.len().div_ceil(3) => self.help(format!("did you mean '{best}'?")),
            _ => self,
        }
    }

    /// Where the error is.
    pub fn loc(&self) -> Loc {
        self.0.place
    }

    /// The message, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

/// Returns a [`Diagnostic`] about an op unless a condition holds:
/// `ensure!(m, op, rank == 2, "needs rank 2, but got {rank}")`.
#[macro_export]
macro_rules! ensure {
    ($module:expr, $op:expr, $condition:expr, $($message:tt)+) => {
        if let false = $condition {
            return Err($module.op_error($op, format!($($message)+)));
        }
    };
}

#[derive(Clone, Debug)]
struct Excerpt {
    position: Position,
    /// The source line around the position, and the blanks that put a caret below it.
    shown: Option<(String, String)>,
}

/// An error that owns all it needs to print, source line included.
#[derive(Clone)]
pub struct Error(Box<Finding<Option<Excerpt>>>);

impl Error {
    /// An error that has no place in any source.
    pub fn new(message: impl Into<String>) -> Error {
        Error(Finding::new(None, message.into()))
    }

    /// Gives it a kind, unless it has one.
    pub fn or_kind(self, kind: ErrorKind) -> Error {
        Error(self.0.or_kind(kind))
    }

    /// Names the error that led to this one.
    pub fn caused_by(mut self, source: impl Into<Arc<dyn std::error::Error + Send + Sync>>) -> Error {
        self.0.source = Some(source.into());
        self
    }

    /// The same error at `loc`, in place of its own places.
    pub fn at(self, loc: Loc) -> Diagnostic {
        let Finding { message, help, kind, source, .. } = *self.0;
        Diagnostic(Box::new(Finding {
            place: loc,
            message,
            labels: Vec::new(),
            help,
            kind,
            source,
            others: Vec::new(),
        }))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Says what the user can do about it.
    pub fn help(mut self, advice: impl Into<String>) -> Error {
        self.0.help = Some(advice.into());
        self
    }

    /// The message, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the error is.
    pub fn position(&self) -> Option<&Position> {
        self.0.place.as_ref().map(|excerpt| &excerpt.position)
    }

    /// The errors that the same run found after this one.
    pub fn others(&self) -> impl Iterator<Item = Error> {
        self.0.others.iter().map(|other| Error(Box::new(other.clone())))
    }

    /// The further places that explain the error.
    pub fn notes(&self) -> impl Iterator<Item = (Option<&Position>, &str)> {
        self.0.labels.iter().map(|(place, note)| (place.as_ref().map(|excerpt| &excerpt.position), note.as_str()))
    }
}

/// Drops the places. Use [`Module::report`] where the module is at hand.
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        diagnostic.resolve(|_| None)
    }
}

impl Diagnostic {
    fn resolve(self, excerpt: impl Fn(Loc) -> Option<Excerpt>) -> Error {
        Error(Box::new(self.0.resolve(&excerpt)))
    }
}

impl Finding<Loc> {
    fn resolve(self, excerpt: &impl Fn(Loc) -> Option<Excerpt>) -> Finding<Option<Excerpt>> {
        let Finding { place, message, labels, help, kind, source, others } = self;
        let labels = labels.into_iter().map(|(loc, note)| (excerpt(loc), note)).collect();
        let others = others.into_iter().map(|other| other.resolve(excerpt)).collect();
        Finding { place: excerpt(place), message, labels, help, kind, source, others }
    }
}

fn write_entry(f: &mut fmt::Formatter<'_>, place: &Option<Excerpt>, severity: &str, message: &str) -> fmt::Result {
    let Some(Excerpt { position, shown }) = place else { return write!(f, "{severity}: {message}") };
    write!(f, "{position}: {severity}: {message}")?;
    shown.iter().try_for_each(|(line, margin)| write!(f, "\n{line}\n{margin}^"))
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_entry(f, &self.0.place, "error", &self.0.message)?;
        for (place, note) in &self.0.labels {
            writeln!(f)?;
            write_entry(f, place, "note", note)?;
        }
        self.0.help.iter().try_for_each(|advice| write!(f, "\nhelp: {advice}"))?;
        self.others().try_for_each(|other| write!(f, "\n{other}"))
    }
}

// `main` and `unwrap` print errors with `Debug`, and people should be able to read those too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

// Nothing changes an error's source, so a panic cannot leave it half changed.
impl<Place> std::panic::UnwindSafe for Finding<Place> {}
impl<Place> std::panic::RefUnwindSafe for Finding<Place> {}

impl Module {
    /// An error at an op, whose message starts with `'dialect.name' op `.
    #[cold]
    pub fn op_error(&self, op: impl Into<Op>, message: impl Display) -> Diagnostic {
        let op = op.into();
        Diagnostic::error(self.loc(op), format!("'{}' op {message}", self.op_name(op)))
    }

    /// Looks up a diagnostic's places, so that it can outlive the module.
    pub fn report(&self, diagnostic: Diagnostic) -> Error {
        diagnostic.resolve(|loc| self.excerpt(loc))
    }

    fn excerpt(&self, loc: Loc) -> Option<Excerpt> {
        /// Generated files have lines of many megabytes.
        const CONTEXT_BYTES: usize = 160;
        let position = self.position(loc)?;
        let line = self.source.line(position.line).filter(|_| position.file == self.source.name());
        let shown = line.map(|line| {
            let at = line.floor_char_boundary(position.column.saturating_sub(1) as usize);
            let start = line.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
            let margin = line[start..at].chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
            (line[start..line.floor_char_boundary(at + CONTEXT_BYTES)].to_owned(), margin)
        });
        Some(Excerpt { position, shown })
    }
}
