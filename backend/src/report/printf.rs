//! Values as text, the way C's `printf` writes them. Every device prints through this.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

use spirula_dialects::abi::ScalarType;
use spirula_ir::FloatKind;

/// Keeps a careless `%999999999d` from exhausting memory.
const MAX_WIDTH: usize = 4096;

/// An argument of [`printf`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Printed {
    /// An integer.
    Int {
        /// Its bits, zero-extended.
        bits: u128,
        /// How many bits its type has, from 1 to 128.
        width: u32,
    },
    /// A float of any width.
    Float(f64),
}

impl Printed {
    /// The number of type `ty` that the low bits of `bits` stand for.
    pub fn of(ty: ScalarType, bits: u128) -> Self {
        let width = ty.bits(64).clamp(1, 128);
        let bits = bits & u128::MAX >> (128 - width);
        match ty {
            ScalarType::F16 => Self::Float(FloatKind::F16.to_f64(bits)),
            ScalarType::Bf16 => Self::Float(FloatKind::BF16.to_f64(bits)),
            ScalarType::F32 => Self::Float(FloatKind::F32.to_f64(bits)),
            ScalarType::F64 => Self::Float(FloatKind::F64.to_f64(bits)),
            ScalarType::Bool | ScalarType::Int(_) | ScalarType::Index => Self::Int { bits, width },
        }
    }

    /// The line that `mlir-runner` prints for it as an entry point's result.
    pub fn as_result(self) -> String {
        let mut text = String::new();
        printf(&mut text, if let Self::Float(_) = self { "%e\n" } else { "%d\n" }, &[self]);
        text
    }

    fn signed(self) -> i128 {
        match self {
            Self::Int { bits, width: 1 } => bits as i128,
            Self::Int { bits, width } => (bits << (128 - width)) as i128 >> (128 - width),
            Self::Float(value) => value as i128,
        }
    }

    fn unsigned(self) -> u128 {
        match self {
            Self::Int { bits, .. } => bits,
            Self::Float(value) => value as u128,
        }
    }

    fn float(self) -> f64 {
        match self {
            Self::Int { .. } => self.signed() as f64,
            Self::Float(value) => value,
        }
    }
}

/// Appends `format`, with each directive replaced by the next argument.
///
/// Arguments know their own types, so length modifiers are ignored and a mismatched directive
/// converts. A directive that is unknown, or has no argument left, is copied as it stands.
pub fn printf(out: &mut String, format: &str, arguments: &[Printed]) {
    let mut arguments = arguments.iter().copied();
    let mut chars = format.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '%' || chars.next_if_eq(&'%').is_some() {
            out.push(c);
            continue;
        }
        let mut ahead = chars.clone();
        match Directive::parse(&mut ahead, &mut arguments).and_then(|d| Some((d, arguments.next()?))) {
            Some((directive, argument)) => {
                directive.write(out, argument);
                chars = ahead;
            }
            None => out.push('%'),
        }
    }
}

#[derive(Default)]
struct Directive {
    left_aligned: bool,
    zero_padded: bool,
    alternate: bool,
    /// What goes before a number that is not negative.
    plus: &'static str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl Directive {
    fn parse(chars: &mut Peekable<Chars>, arguments: &mut impl Iterator<Item = Printed>) -> Option<Self> {
        let mut directive = Self::default();
        while let Some(flag) = chars.next_if(|&c| "-0#+ ".contains(c)) {
            match flag {
                '-' => directive.left_aligned = true,
                '0' => directive.zero_padded = true,
                '#' => directive.alternate = true,
                '+' => directive.plus = "+",
                _ if directive.plus.is_empty() => directive.plus = " ",
                _ => {}
            }
        }
        let width = parse_count(chars, arguments)?;
        directive.left_aligned |= width < 0;
        directive.width = width.unsigned_abs();
        if chars.next_if_eq(&'.').is_some() {
            directive.precision = usize::try_from(parse_count(chars, arguments)?).ok();
        }
        while chars.next_if(|&c| "hlLjzt".contains(c)).is_some() {}
        directive.conversion = chars.next_if(|&c| "diuoxXpcfFeEgG".contains(c))?;
        Some(directive)
    }

    fn write(&self, out: &mut String, argument: Printed) {
        let sign = |negative| if negative { "-" } else { self.plus };
        let unsigned = argument.unsigned();
        let (prefix, mut body) = match self.conversion.to_ascii_lowercase() {
            'd' | 'i' => (sign(argument.signed() < 0), self.digits(argument.signed().unsigned_abs().to_string())),
            'u' => ("", self.digits(unsigned.to_string())),
            'o' => (if self.alternate && unsigned != 0 { "0" } else { "" }, self.digits(format!("{unsigned:o}"))),
            'x' => (if self.alternate && unsigned != 0 { "0x" } else { "" }, self.digits(format!("{unsigned:x}"))),
            'p' => ("0x", format!("{unsigned:x}")),
            'c' => ("", char::from(unsigned as u8).to_string()),
            _ => (sign(argument.float().is_sign_negative()), self.magnitude(argument.float().abs())),
        };
        let is_float = "fFeEgG".contains(self.conversion);
        let takes_zeros = if is_float { argument.float().is_finite() } else { self.precision.is_none() };
        let start = out.len();
        let width = self.width.saturating_sub(prefix.len());
        if self.left_aligned {
            _ = write!(out, "{prefix}{body:<width$}");
        } else if self.zero_padded && takes_zeros {
            _ = write!(out, "{prefix}{body:0>width$}");
        } else {
            body.insert_str(0, prefix);
            _ = write!(out, "{body:>0$}", self.width);
        }
        if self.conversion.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
    }

    fn digits(&self, digits: String) -> String {
        match self.precision {
            Some(0) if digits == "0" => String::new(),
            Some(least) => format!("{digits:0>least$}"),
            None => digits,
        }
    }

    fn magnitude(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let precision = self.precision.unwrap_or(6);
        let fixed = |decimals: usize| (format!("{value:.decimals$}"), None);
        let scientific = |decimals: usize| {
            let text = format!("{value:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (mantissa.to_owned(), exponent.parse::<isize>().ok())
        };
        let style = self.conversion.to_ascii_lowercase();
        let (mut text, exponent) = match style {
            'f' => fixed(precision),
            'e' => scientific(precision),
            _ => {
                let last_digit = precision.max(1) - 1;
                match scientific(last_digit) {
                    (_, Some(exponent)) if (-4..=last_digit as isize).contains(&exponent) => {
                        fixed((last_digit as isize - exponent) as usize)
                    }
                    far_from_one => far_from_one,
                }
            }
        };
        match (self.alternate, text.contains('.')) {
            (true, false) => text.push('.'),
            (false, true) if style == 'g' => text.truncate(text.trim_end_matches('0').trim_end_matches('.').len()),
            _ => {}
        }
        if let Some(exponent) = exponent {
            _ = write!(text, "e{exponent:+03}");
        }
        text
    }
}

/// Reads a width or a precision: digits, or `*` for the next argument.
fn parse_count(chars: &mut Peekable<Chars>, arguments: &mut impl Iterator<Item = Printed>) -> Option<isize> {
    if chars.next_if_eq(&'*').is_some() {
        return Some(arguments.next()?.signed().clamp(-(MAX_WIDTH as i128), MAX_WIDTH as i128) as isize);
    }
    let mut count = 0;
    while let Some(digit) = chars.next_if(char::is_ascii_digit) {
        count = (count * 10 + usize::from(digit as u8 - b'0')).min(MAX_WIDTH);
    }
    Some(count as isize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(format: &str, arguments: &[Printed]) -> String {
        let mut out = String::new();
        printf(&mut out, format, arguments);
        out
    }

    #[test]
    fn floats_look_as_in_c() {
        for (format, value, expected) in [
            ("%g", 100_000.0, "100000"),
            ("%g", 999_999.5, "1e+06"),
            ("%g", 1_234_567.0, "1.23457e+06"),
            ("%g", 1e-5, "1e-05"),
            ("%g", -0.0, "-0"),
            ("%g", -f64::NAN, "-nan"),
            ("%#.3G", 1e-10, "1.00E-10"),
            ("%+08.2f", 2.5, "+0002.50"),
            ("%06f", f64::INFINITY, "   inf"),
            ("%e", 1.5, "1.500000e+00"),
        ] {
            assert_eq!(text(format, &[Printed::Float(value)]), expected);
        }
    }

    #[test]
    fn integers_keep_their_own_width() {
        let minus_two = Printed::Int { bits: 0xfffe, width: 16 };
        assert_eq!(text("%lld %u %#X [%-4d] [%5.3d]", &[minus_two; 5]), "-2 65534 0XFFFE [-2  ] [ -002]");
    }

    #[test]
    fn stray_directives_are_copied() {
        assert_eq!(text("100%% %s %d %", &[]), "100% %s %d %");
    }
}
