//! The printer. It writes what MLIR 22 writes, byte for byte.

mod affine;
mod aliases;
mod attrs;
mod lines;
mod names;
mod numbers;
mod ops;
mod types;

use std::fmt::{self, Display};
use std::io;
use std::sync::Mutex;

use self::aliases::Aliases;
pub use self::names::NameHints;
use self::names::Names;
pub use self::ops::RegionStyle;
use self::types::TypeTexts;
use crate::text::{is_word_byte, starts_word};
use crate::{Attr, Module, Name, Op, Type};

/// How to write a module.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Writes every op in the generic form, which also works for IR that does not verify.
    pub generic: bool,
    /// Writes each op's and argument's location.
    pub debug_info: bool,
    /// Writes maps, sets and locations in place, rather than as aliases before and after the op.
    pub local_scope: bool,
    /// Writes `dense_resource<__elided__>` for a constant of more elements than this, unless they are all equal.
    pub elide_elements_over: Option<usize>,
    /// Leaves out the data of a resource whose string would have more characters than this.
    pub elide_resources_over: Option<usize>,
}

impl PrintOptions {
    /// These options for a dump that people read: it leaves out large constants, unless they set a limit of
    /// their own.
    pub fn for_dump(self) -> PrintOptions {
        const MAX_ELEMENTS: usize = 1024;
        let elide_elements_over = self.elide_elements_over.or(Some(MAX_ELEMENTS));
        let elide_resources_over = self.elide_resources_over.or(Some(8 * MAX_ELEMENTS));
        PrintOptions { elide_elements_over, elide_resources_over, ..self }
    }
}

type Sink<'a> = dyn Fn(&[u8]) + Sync + 'a;

/// Writes text. Hand-written syntax gets one; `write!(p, ...)` works on it.
pub struct Printer<'m> {
    module: &'m Module,
    /// UTF-8 text.
    out: Vec<u8>,
    /// Takes the text in parts, where nothing has to be put before it later.
    sink: Option<&'m Sink<'m>>,
    options: PrintOptions,
    indent: usize,
    names: Names,
    /// Whether a second thread may still be started.
    may_share: bool,
    aliases: Aliases,
    type_texts: TypeTexts,
    default_dialect: &'static str,
}

/// What [`Module::show`] can write.
pub trait Show: Copy {
    /// Writes it.
    fn print(self, p: &mut Printer);
}

impl Show for Type {
    fn print(self, p: &mut Printer) {
        p.ty(self);
    }
}

impl Show for Attr {
    fn print(self, p: &mut Printer) {
        p.attr(self);
    }
}

impl Show for &[Type] {
    fn print(self, p: &mut Printer) {
        p.types(self);
    }
}

impl Module {
    /// The whole module as text.
    pub fn print(&self, options: PrintOptions) -> String {
        self.print_op(self.root(), options)
    }

    /// One op as text, with all that it holds.
    pub fn print_op(&self, op: impl Into<Op>, options: PrintOptions) -> String {
        into_text(Printer::new(self, options).file(op.into(), None))
    }

    /// Writes what [`Module::print`] gives. A large text goes out in parts, which takes less time and memory.
    pub fn print_to(&self, out: impl io::Write + Send, options: PrintOptions) -> io::Result<()> {
        let state = Mutex::new(Ok(out));
        let sink = |text: &[u8]| {
            let mut state = state.lock().expect("writing does not panic");
            if let Some(failure) = state.as_mut().ok().and_then(|out| out.write_all(text).err()) {
                *state = Err(failure);
            }
        };
        sink(&Printer::new(self, options).file(self.root(), Some(&sink)));
        state.into_inner().expect("writing does not panic").map(drop)
    }

    /// A type, an attribute or a slice of types as text, for a message.
    pub fn show(&self, item: impl Show) -> String {
        let mut p = Printer::new(self, PrintOptions { local_scope: true, ..PrintOptions::default() });
        item.print(&mut p);
        into_text(p.out)
    }
}

fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("the printer writes text")
}

impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.print(PrintOptions::default()))
    }
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, options: PrintOptions) -> Printer<'m> {
        let (names, aliases, type_texts) = Default::default();
        Printer {
            module,
            out: Vec::new(),
            sink: None,
            options,
            indent: 0,
            names,
            may_share: false,
            aliases,
            type_texts,
            default_dialect: "builtin",
        }
    }

    /// The module being written.
    #[inline]
    pub fn module(&self) -> &'m Module {
        self.module
    }

    /// Writes text as it is.
    #[inline(always)]
    pub fn write(&mut self, text: &str) {
        match *text.as_bytes() {
            [byte] => self.out.push(byte),
            ref bytes => self.out.extend_from_slice(bytes),
        }
    }

    /// What `write!` calls.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        io::Write::write_fmt(&mut self.out, arguments).expect("a vector takes any text");
    }

    /// Starts a new line at the current depth.
    #[inline]
    pub fn newline(&mut self) {
        self.write("\n");
        self.margin();
    }

    #[inline]
    fn margin(&mut self) {
        // Copying a fixed number of bytes takes no call.
        let end = self.out.len() + self.indent;
        self.out.extend_from_slice(&[b' '; 16]);
        self.out.resize(end, b' ');
    }

    /// Writes with new lines one step deeper.
    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.indent += 2;
        write(self);
        self.indent -= 2;
    }

    /// Writes items with commas between them.
    #[inline]
    pub fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.write(", ");
            }
            write(self, item);
        }
    }

    /// Writes `open`, items with commas between them, and `close`.
    #[inline]
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        items: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T),
    ) {
        self.write(open);
        self.separated(items, write);
        self.write(close);
    }

    /// Writes a string in quotes, with escapes.
    pub fn string(&mut self, text: impl AsRef<[u8]>) {
        self.write("\"");
        for &byte in text.as_ref() {
            match byte {
                b'\\' => self.write("\\\\"),
                b' '..=b'~' if byte != b'"' => self.out.push(byte),
                _ => {
                    self.write("\\");
                    self.hex(&[byte]);
                }
            }
        }
        self.write("\"");
    }

    fn hex(&mut self, bytes: &[u8]) {
        let digit = |value: u8| value + if value < 10 { b'0' } else { b'A' - 10 };
        let start = self.out.len();
        self.out.resize(start + 2 * bytes.len(), 0);
        for (digits, &byte) in self.out[start..].as_chunks_mut().0.iter_mut().zip(bytes) {
            *digits = [digit(byte >> 4), digit(byte & 15)];
        }
    }

    /// Writes a bare word, or a string if the text is none.
    pub fn keyword_or_string(&mut self, text: impl AsRef<[u8]>) {
        match text.as_ref() {
            word @ [first, ..] if starts_word(*first) && word.iter().all(|&byte| is_word_byte(byte)) => {
                self.out.extend_from_slice(word);
            }
            other => self.string(other),
        }
    }

    /// Writes `@name`.
    pub fn symbol(&mut self, name: Name) {
        self.write("@");
        self.keyword_or_string(self.module.bytes(name));
    }

    /// Writes `!dialect.body`, or `!dialect<body>` where the body is not a name with brackets after it.
    fn dialect_symbol(&mut self, sigil: &str, dialect: &str, write_body: impl FnOnce(&mut Self)) {
        [sigil, dialect, "."].into_iter().for_each(|text| self.write(text));
        let start = self.out.len();
        write_body(self);
        let body = &self.out[start..];
        let name = body.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte)).count();
        let is_bracketed = matches!(body[name..], [] | [b'<', .., b'>']);
        if !(is_bracketed && body.first().is_some_and(u8::is_ascii_alphabetic)) {
            self.out[start - 1] = b'<';
            self.write(">");
        }
    }

    /// Writes a registered type or attribute under its full name.
    fn named_symbol(&mut self, sigil: &str, full_name: &str, write_rest: impl FnOnce(&mut Self)) {
        let (dialect, mnemonic) = full_name.split_once('.').unwrap_or((full_name, ""));
        self.dialect_symbol(sigil, dialect, |p| {
            p.write(mnemonic);
            write_rest(p);
        });
    }
}
