//! The walk that applies conversion patterns.

use super::conversion::Treatment;
use super::parts::Progress;
use super::patterns::Pattern;
use super::target::Legality;
use super::{Conversion, Patterns, Target, TypeConverter, is_carrier};
use crate::builtin::UnrealizedConversionCast as Cast;
use crate::rewrite::Cursor;
use crate::{Block, Builder, Diagnostic, Handle, Module, Op, Region, Result, SideTable, Traits, Values, dominance};

/// A dialect conversion: where it must arrive, and the means to get there.
pub struct Converter<'a, C: ?Sized> {
    /// Which ops may remain.
    pub target: &'a Target<'a>,
    /// How to rewrite the others.
    pub patterns: &'a Patterns<C>,
    /// What becomes of types.
    pub types: &'a C,
}

impl<C: ?Sized> Clone for Converter<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: ?Sized> Copy for Converter<'_, C> {}

impl<C: TypeConverter + ?Sized> Converter<'_, C> {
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
        let mut driver = Driver::new(Conversion::new(Builder::before(m, root), self, is_full));
        if !driver.splits && driver.accepts_all {
            return Ok(());
        }
        if driver.splits && driver.cx.has(root, Traits::FUNCTION) && driver.cx.has_split_values(root) {
            driver.split(root)?;
        }
        driver.convert_regions(root)?;
        let mut cx = driver.cx;
        cx.erase_replaced();
        match cx.sweep_casts() {
            Some(cast) if is_full && !matches!(self.target.legality(Cast::DEF), Legality::Legal) => {
                Err(mismatch(&cx, cast))
            }
            _ => Ok(()),
        }
    }
}

struct Driver<'a, C: ?Sized> {
    cx: Conversion<'a, C>,
    /// Whether any type has parts.
    splits: bool,
    /// Whether the target lets every op remain.
    accepts_all: bool,
    /// How many ops and blocks there were at the start. Later ones were built by patterns.
    old_ops: usize,
    old_blocks: usize,
    rewrites_left: usize,
}

impl<'a, C: TypeConverter + ?Sized> Driver<'a, C> {
    fn new(mut cx: Conversion<'a, C>) -> Self {
        Self {
            splits: cx.splits_anything(),
            accepts_all: cx.converter.target.accepts_all(),
            old_ops: cx.ops_created(),
            old_blocks: cx.blocks_created(),
            // Only patterns that undo each other need this many rewrites.
            rewrites_left: cx.ops_created().saturating_mul(64).saturating_add(1 << 16),
            cx,
        }
    }

    fn convert_regions(&mut self, op: Op) -> Result<()> {
        for index in 0..self.cx.regions(op).len() {
            let region = self.cx.region(op, index);
            let mut is_done = SideTable::new();
            // A pattern builds its blocks in a fit order, and may not have linked them yet.
            if self.cx.blocks(region).nth(1).is_some() && op.index() < self.old_ops {
                for block in self.reachable_blocks(region) {
                    self.convert_block(block)?;
                    is_done[block] = true;
                }
            }
            let mut next = self.cx.entry_block(region);
            while let Some(block) = next {
                if !is_done[block] {
                    self.convert_block(block)?;
                }
                next = self.cx.next_block(block);
            }
        }
        Ok(())
    }

    /// The blocks that can be reached, definitions before uses. In the others a use may come first, which
    /// only a cast can bridge. Parts have no casts, so then those blocks are erased.
    #[inline(never)]
    fn reachable_blocks(&mut self, region: Region) -> Vec<Block> {
        if self.splits {
            self.cx.erase_unreachable_blocks(region);
        }
        dominance::reverse_postorder(&self.cx, region)
    }

    fn convert_block(&mut self, block: Block) -> Result<()> {
        if self.splits && block.index() < self.old_blocks {
            self.split_arguments(block)?;
        }
        let mut cursor = Cursor::new(block);
        while let Some(op) = cursor.pending(&self.cx) {
            match self.progress(op) {
                Progress::Pending => self.split(op)?,
                Progress::Replaced => cursor.pass(op),
                Progress::Forwarded if !self.accepts_all && self.legalize(op)? => {}
                Progress::Forwarded => {
                    if !self.cx.regions(op).is_empty() {
                        self.convert_regions(op)?;
                    }
                    cursor.pass(op);
                }
            }
        }
        Ok(())
    }

    /// An op with nothing to split counts as forwarded.
    #[inline]
    fn progress(&mut self, op: Op) -> Progress {
        if !self.splits || op.index() >= self.old_ops {
            return Progress::Forwarded;
        }
        let progress = self.cx.parts.progress[op];
        if progress == Progress::Pending && !self.cx.has_split_values(op) { Progress::Forwarded } else { progress }
    }

    #[inline(never)]
    fn split(&mut self, op: Op) -> Result<()> {
        let patterns = self.cx.treatment(op).patterns;
        match self.apply(patterns, op) {
            Some(outcome) => outcome,
            None if is_carrier(&self.cx, op) => {
                self.cx.go_before(op);
                self.cx.forward(op);
                Ok(())
            }
            None => Err(unsupported(&self.cx, op)),
        }
    }

    #[inline(never)]
    fn split_arguments(&mut self, block: Block) -> Result<()> {
        let cx = &mut self.cx;
        let old = Values::from_slice(cx.arguments(block));
        let Some(first_split) = old.iter().position(|&argument| cx.changes(cx.ty(argument))) else { return Ok(()) };
        let is_entry = cx.prev_block(block).is_none();
        let function = cx.block_op(block).filter(|&op| is_entry && cx.has(op, Traits::FUNCTION));
        let declared = function.map_or(usize::MAX, |function| cx.signature(function).inputs.len());
        for &argument in &old[first_split..] {
            let is_attribution = first_split + cx.arguments(block).len() - old.len() >= declared;
            match cx.converter.patterns.attributions.filter(|_| is_attribution) {
                Some(pattern) => {
                    (cx.point, cx.loc) = (cx.start_of(block), cx.value_loc(argument));
                    pattern(cx, block, argument)?;
                }
                None => cx.append_parts(block, argument),
            }
        }
        cx.retain_arguments(block, |position| position < first_split || position >= old.len());
        Ok(())
    }

    /// Whether a pattern rewrote the op; if not, the op may remain.
    #[inline]
    fn legalize(&mut self, op: Op) -> Result<bool> {
        let cx = &mut self.cx;
        let Treatment { legality, patterns } = cx.treatment(op);
        let must_go = match legality {
            Legality::Legal => return Ok(false),
            Legality::LegalIf(is_legal) if is_legal(cx, op) => return Ok(false),
            _ if cx.is_excluded(op) => return Ok(false),
            Legality::Unknown => cx.is_full(),
            Legality::Illegal | Legality::LegalIf(_) => true,
        };
        match self.apply(patterns, op) {
            Some(Ok(())) => Ok(true),
            Some(Err(refusal)) if must_go || self.rewrites_left == 0 => Err(refusal),
            None if must_go => Err(unsupported(&self.cx, op)),
            _ => Ok(false),
        }
    }

    /// Applies the first pattern that takes the op, or gives the first refusal; `None` if it has no pattern.
    #[inline]
    fn apply(&mut self, patterns: &[Pattern<C>], op: Op) -> Option<Result<()>> {
        let (otherwise, cx) = (self.cx.converter.patterns.otherwise, &mut self.cx);
        if self.rewrites_left == 0 {
            return Some(Err(cx
                .op_error(op, "is rewritten without end")
                .help("check for patterns that undo each other")));
        }
        let mut attempt = |pattern: &dyn Fn(&mut Conversion<C>, Op) -> Result<()>| {
            cx.op = op;
            cx.go_before(op);
            pattern(cx, op)
        };
        let outcome = match patterns {
            [] => attempt(&otherwise?),
            [first, others @ ..] => attempt(&**first)
                .or_else(|refusal| if others.iter().any(|it| attempt(&**it).is_ok()) { Ok(()) } else { Err(refusal) }),
        };
        self.rewrites_left -= usize::from(outcome.is_ok());
        Some(outcome)
    }
}

fn unsupported(m: &Module, op: Op) -> Diagnostic {
    m.op_error(op, "is not supported on this target")
}

/// The error for a cast that a full conversion could not remove.
fn mismatch(m: &Module, cast: Op) -> Diagnostic {
    let (source, result) = (m.operand(cast, 0), m.result(cast, 0));
    let message = format!("needs {}, but the conversion leaves it {}", m.show(m.ty(result)), m.show(m.ty(source)));
    m.op_error(m.users(result).next().unwrap_or(cast), message)
        .label(m.value_loc(source), "the value is defined here")
        .help("convert both ops, or neither")
}
