//! Names that C++ takes, for symbols that may be called anything.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::prelude::*;

/// Keywords, and the names from standard headers that generated code relies on.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t \
    char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if \
    inline int long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert static_cast std stderr stdout \
    struct switch template this thread_local throw true try typedef typeid typename union unsigned using virtual void \
    volatile while xor xor_eq INFINITY NAN NULL";

/// The names of the symbols that ops inside `root` refer to.
pub(super) fn referenced_symbols(m: &Module, root: Op) -> FxHashSet<Name> {
    let mut referenced = FxHashSet::default();
    m.descendants(root).for_each(|op| m.for_each_symbol_ref(op, |path| referenced.extend(path.iter().copied())));
    referenced
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a function or a global can have this name.
pub(super) fn is_free(name: &str) -> bool {
    let is_local = matches!(name.as_bytes(), [b'i'..=b'v', number @ ..] if !number.is_empty() && number.iter().all(u8::is_ascii_digit));
    let is_reserved =
        RESERVED.split(' ').any(|word| word == name) || name.ends_with("_t") || name.starts_with("spirula_");
    is_identifier(name) && !is_local && !is_reserved
}

/// The C++ name of each of `symbols`. A visible one keeps its name if it can. The others end in an
/// underscore, which also keeps them apart from the names of the C library, and from those `taken`.
pub(super) fn choose(
    m: &mut Module,
    symbols: &[Op],
    taken: &mut FxHashSet<Name>,
    is_visible: impl Fn(&Module, Op) -> bool,
) -> FxHashMap<Name, Name> {
    let old: Vec<(Op, Name)> = symbols.iter().filter_map(|&symbol| Some((symbol, m.symbol_name(symbol)?))).collect();
    taken.extend(old.iter().map(|it| it.1));
    let mut rename = |(symbol, old): (Op, Name)| {
        if is_visible(m, symbol) && is_free(m.str(old)) {
            return (old, old);
        }
        let stem: String = m.str(old).chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let stem = if is_identifier(&stem) { stem } else { format!("s{stem}") };
        let mut new = m.name(format!("{stem}_"));
        while !taken.insert(new) {
            new = m.name(format!("{}{}_", m.str(new), taken.len()));
        }
        (old, new)
    };
    old.into_iter().map(&mut rename).collect()
}
