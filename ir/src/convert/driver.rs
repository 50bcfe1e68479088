//! The walk that applies conversion patterns.

use super::conversion::Treatment;
use super::target::Legality;
use super::{Conversion, Patterns, Target, TypeConverter};
use crate::builtin::UnrealizedConversionCast as Cast;
use crate::{Block, Builder, Diagnostic, Module, Op, Result};

/// A dialect conversion: where it must arrive, and the means to get there.
pub struct Converter<'a, C> {
    /// Which ops may remain.
    pub target: &'a Target<'a>,
    /// How to rewrite the others.
    pub patterns: &'a Patterns<C>,
    /// What becomes of types.
    pub types: &'a C,
}

impl<C> Clone for Converter<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Converter<'_, C> {}

impl<C: TypeConverter> Converter<'_, C> {
    /// Converts the ops inside `root` until all are legal.
    ///
    /// After an error the module is partly converted, and fit only for reporting that error.
    pub fn full(self, m: &mut Module, root: Op) -> Result<()> {
        self.run(m, root, true)
    }

    /// Converts the ops inside `root` that a pattern can, and fails only on an illegal op. Where
    /// converted and unconverted ops meet, it leaves a `builtin.unrealized_conversion_cast`.
    pub fn partial(self, m: &mut Module, root: Op) -> Result<()> {
        self.run(m, root, false)
    }

    fn run(self, m: &mut Module, root: Op, is_full: bool) -> Result<()> {
        // Only patterns that undo each other need this many rewrites.
        let rewrites_left = m.ops_created().saturating_mul(64).saturating_add(1 << 16);
        let mut driver = Driver { cx: Conversion::new(Builder::before(m, root), self, is_full), rewrites_left };
        driver.convert_regions(root)?;
        let mut cx = driver.cx;
        match cx.sweep_casts() {
            Some(cast) if is_full && !matches!(self.target.legality(Cast::DEF), Legality::Legal) => {
                Err(mismatch(&cx, cast))
            }
            _ => Ok(()),
        }
    }
}

struct Driver<'a, C> {
    cx: Conversion<'a, C>,
    rewrites_left: usize,
}

impl<C: TypeConverter> Driver<'_, C> {
    fn convert_regions(&mut self, op: Op) -> Result<()> {
        for index in 0..self.cx.regions(op).len() {
            let mut next = self.cx.entry_block(self.cx.region(op, index));
            while let Some(block) = next {
                self.convert_block(block)?;
                next = self.cx.next_block(block);
            }
        }
        Ok(())
    }

    fn convert_block(&mut self, block: Block) -> Result<()> {
        // The last op that is done with. What a pattern builds comes after it, and is visited next.
        let mut done: Option<Op> = None;
        loop {
            while let Some(erased) = done.filter(|&op| self.cx.is_erased(op)) {
                done = self.cx.prev_op(erased);
            }
            let next = done.map_or_else(|| self.cx.first_op(block), |op| self.cx.next_op(op));
            let Some(op) = next else { return Ok(()) };
            if !self.rewrite(op)? {
                if !self.cx.regions(op).is_empty() {
                    self.convert_regions(op)?;
                }
                done = Some(op);
            }
        }
    }

    /// Whether a pattern rewrote the op; if not, the op may remain.
    #[inline]
    fn rewrite(&mut self, op: Op) -> Result<bool> {
        let cx = &mut self.cx;
        let Treatment { legality, patterns } = cx.treatment(op);
        let must_go = match legality {
            Legality::Legal => return Ok(false),
            Legality::LegalIf(is_legal) if is_legal(cx, op) => return Ok(false),
            _ if cx.is_excluded(op) => return Ok(false),
            Legality::Unknown => cx.is_full(),
            Legality::Illegal | Legality::LegalIf(_) => true,
        };
        if self.rewrites_left == 0 {
            return Err(cx.op_error(op, "is rewritten without end").help("check for patterns that undo each other"));
        }
        let mut refusal = None;
        for pattern in patterns {
            cx.op = op;
            cx.go_before(op);
            match pattern(cx, op) {
                Ok(()) => {
                    self.rewrites_left -= 1;
                    return Ok(true);
                }
                Err(reason) => refusal = refusal.or(Some(reason)),
            }
        }
        if must_go {
            return Err(refusal.unwrap_or_else(|| cx.op_error(op, "is not supported on this target")));
        }
        Ok(false)
    }
}

/// The error for a cast that a full conversion could not remove.
fn mismatch(m: &Module, cast: Op) -> Diagnostic {
    let (source, result) = (m.operand(cast, 0), m.result(cast, 0));
    let message = format!("needs {}, but the conversion leaves it {}", m.show(m.ty(result)), m.show(m.ty(source)));
    m.op_error(m.users(result).next().unwrap_or(cast), message)
        .label(m.value_loc(source), "the value is defined here")
        .help("convert both ops, or neither")
}
