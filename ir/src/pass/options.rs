//! A pass's options, as written on the command line.

use std::fmt;
use std::str::FromStr;

use super::PassDef;
use crate::{Diagnostic, Loc, Result};

pub(super) fn usage_error(message: String) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, message)
}

/// Where the first byte that `ends` picks stands outside all quotes and braces; else the length.
pub(super) fn find_unquoted(text: &str, ends: impl Fn(u8) -> bool) -> usize {
    let (mut quote, mut depth) = (None, 0usize);
    let found = text.bytes().position(|byte| {
        match (quote, byte) {
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, _) if depth == 0 && ends(byte) => return true,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    });
    found.unwrap_or(text.len())
}

fn split_unquoted(mut text: &str, is_separator: impl Fn(u8) -> bool + Copy) -> impl Iterator<Item = &str> {
    let pieces = std::iter::from_fn(move || {
        let (piece, rest) = (!text.is_empty()).then(|| text.split_at(find_unquoted(text, is_separator)))?;
        text = rest.get(1..).unwrap_or("");
        Some(piece.trim())
    });
    pieces.filter(|piece| !piece.is_empty())
}

fn unquote(text: &str) -> &str {
    let inside = |(open, close): (char, char)| text.strip_prefix(open)?.strip_suffix(close);
    [('"', '"'), ('\'', '\''), ('{', '}')].into_iter().find_map(inside).unwrap_or(text)
}

/// The `name=value name=a,b flag` that follow a pass's name.
#[derive(Clone, Debug, Default)]
pub struct PassOptions {
    pass: &'static str,
    given: Vec<(&'static str, String)>,
}

impl PassOptions {
    /// Reads the options of a pass, and refuses those that it does not have.
    pub fn parse(pass: &PassDef, text: &str) -> Result<PassOptions> {
        let names = pass.options.iter().map(|option| option.0);
        let read = |option: &str| {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            let unknown =
                || usage_error(format!("the pass '{}' has no option '{name}'", pass.name)).suggest(name, names.clone());
            Ok((names.clone().find(|&known| known == name).ok_or_else(unknown)?, value.to_owned()))
        };
        let given = split_unquoted(text, |byte| byte.is_ascii_whitespace()).map(read).collect::<Result<_>>()?;
        Ok(PassOptions { pass: pass.name, given })
    }

    /// An option's text, if it is given.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|option| option.0 == name).map(|option| unquote(&option.1))
    }

    /// An option's value, if it is given.
    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| text.parse().map_err(|_| self.unfit(name, text))).transpose()
    }

    /// What the word that is given for an option stands for, if one is given.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| *word == text) {
            Some(&(_, value)) => Ok(Some(value)),
            None => {
                let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
                Err(self.unfit(name, text).help(format!("use one of: {}", words.join(", "))))
            }
        }
    }

    fn unfit(&self, name: &str, text: &str) -> Diagnostic {
        usage_error(format!("'{text}' is no value for the option '{name}' of the pass '{}'", self.pass))
    }

    /// A switch: `name`, `name=true` or `name=1`; `name=false` or `name=0`.
    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.text(name) {
            Some(digit @ ("0" | "1")) => Ok(digit == "1"),
            _ => Ok(self.get(name)?.unwrap_or(default)),
        }
    }

    /// The items of `name=a,b`; none if it is not given.
    pub fn list(&self, name: &str) -> Vec<String> {
        let values = self.given.iter().filter(|option| option.0 == name);
        let items =
            values.map(|option| option.1.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(&option.1));
        items.flat_map(|text| split_unquoted(text, |byte| byte == b',')).map(|item| unquote(item).to_owned()).collect()
    }
}

/// In braces, as in a pipeline's text; nothing if none is given.
impl fmt::Display for PassOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.given.is_empty() {
            return Ok(());
        }
        let options: Vec<String> = self.given.iter().map(|(name, value)| format!("{name}={value}")).collect();
        write!(f, "{{{}}}", options.join(" "))
    }
}
