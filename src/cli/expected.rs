//! `--verify-diagnostics`: compares an error with the `// expected-error {{...}}` comments of a text.

use regex_lite::Regex;

use crate::{Error, Result, Source};

struct Expectation {
    severity: String,
    /// `None` stands for a diagnostic with no place.
    line: Option<u32>,
    written: String,
    pattern: Regex,
}

/// In an `-re` expectation, `{{...}}` holds a regular expression and the rest is plain text.
fn pattern(text: &str, has_expressions: bool) -> Result<Regex> {
    let (mut pattern, mut rest) = (String::new(), text);
    while let Some((plain, (expression, after))) = rest
        .split_once("{{")
        .filter(|_| has_expressions)
        .and_then(|(plain, after)| Some((plain, after.split_once("}}")?)))
    {
        pattern += &format!("{}({expression})", regex_lite::escape(plain));
        rest = after;
    }
    Regex::new(&(pattern + &regex_lite::escape(rest))).map_err(|cause| Error::new(format!("in '{text}': {cause}")))
}

fn expectations(source: &Source, lines_before: u32) -> Result<Vec<Expectation>> {
    static COMMENT: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        Regex::new(r"expected-(error|note|remark|warning)(-re)? *(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$")
            .expect("it is valid")
    });
    let lines: Vec<_> = source
        .text()
        .lines()
        .map(|line| line.contains("expected-").then(|| COMMENT.captures(line)).flatten())
        .collect();
    let commented = lines.iter().enumerate().filter_map(|(index, comment)| Some((index, comment.as_ref()?)));
    commented
        .map(|(index, comment)| {
            let target = match comment.get(3).map(|place| place.as_str()) {
                None => Some(index),
                Some("above") => lines[..index].iter().rposition(Option::is_none),
                Some("below") => lines[index..].iter().position(Option::is_none).map(|below| index + below),
                Some(offset) => offset.parse().ok().and_then(|offset| index.checked_add_signed(offset)),
            };
            Ok(Expectation {
                severity: comment[1].to_owned(),
                line: target.map(|index| lines_before + index as u32 + 1),
                written: comment[4].to_owned(),
                pattern: pattern(&comment[4], comment.get(2).is_some())?,
            })
        })
        .collect()
}

/// Succeeds if the text expects exactly this error, or none. A note need not be expected.
pub fn check(source: &Source, lines_before: u32, error: Option<&Error>) -> Result<()> {
    let mut expected = expectations(source, lines_before)?;
    let mut meet = |severity: &str, line: Option<u32>, message: &str| {
        let before = expected.len();
        expected.retain(|it| !(it.severity == severity && it.line == line && it.pattern.is_match(message)));
        expected.len() < before
    };
    if let Some(error) = error {
        if !meet("error", error.position().map(|position| position.line), error.message()) {
            return Err(error.clone().help("no `expected-error` comment matches this error"));
        }
        error.notes().for_each(|(position, note)| _ = meet("note", position.map(|position| position.line), note));
    }
    expected.first().map_or(Ok(()), |missed| {
        let Expectation { severity, line, written, .. } = missed;
        Err(Error::new(format!(
            "{}:{}: expected {severity} \"{written}\" was not produced",
            source.name(),
            line.unwrap_or(0)
        )))
    })
}
