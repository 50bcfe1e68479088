//! Passes by name, and the text of a pipeline.

use super::options::{find_unquoted, usage_error};
use super::{Anchor, PassOptions, Pipeline, Stage};
use crate::{MAX_NESTING, Module, Op, Result};

/// A pass as the command line knows it.
///
/// ```
/// # use spirula_ir::*;
/// const STRIP: PassDef = PassDef::new("strip-locations", "Forgets where each op came from", |m, root, _| {
///     m.walk(root, |m, op| m.set_loc(op, Loc::UNKNOWN));
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct PassDef {
    /// The name, without dashes before it.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// The name and the meaning of each option.
    pub options: &'static [(&'static str, &'static str)],
    /// Runs it inside an op of any kind.
    pub run: fn(&mut Module, Op, &PassOptions) -> Result<()>,
}

impl PassDef {
    /// A pass with no options.
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Module, Op, &PassOptions) -> Result<()>,
    ) -> PassDef {
        PassDef { name, summary, options: &[], run }
    }

    /// The same pass with these options.
    pub const fn with_options(self, options: &'static [(&'static str, &'static str)]) -> PassDef {
        PassDef { options, ..self }
    }
}

/// The passes that a pipeline's text may name.
#[derive(Clone, Debug, Default)]
pub struct PassRegistry(Vec<&'static [PassDef]>);

impl PassRegistry {
    /// A registry of these lists of passes.
    pub fn new(lists: &[&'static [PassDef]]) -> PassRegistry {
        PassRegistry(lists.to_vec())
    }

    /// This registry with more passes.
    pub fn with(mut self, passes: &'static [PassDef]) -> PassRegistry {
        self.0.push(passes);
        self
    }

    /// Every pass.
    pub fn passes(&self) -> impl Iterator<Item = &'static PassDef> + Clone {
        self.0.iter().copied().flatten()
    }

    /// The pass with this name.
    pub fn get(&self, name: &str) -> Result<&'static PassDef> {
        let unknown = || {
            usage_error(format!("there is no pass called '{name}'")).suggest(name, self.passes().map(|pass| pass.name))
        };
        self.passes().find(|pass| pass.name == name).ok_or_else(unknown)
    }

    /// A pipeline of the one pass with this name and these options.
    pub fn single(&self, name: &str, options: &str) -> Result<Pipeline> {
        Ok(Pipeline { stages: vec![self.stage(name, options)?] })
    }

    fn stage(&self, name: &str, options: &str) -> Result<Stage> {
        let pass = self.get(name)?;
        Ok(Stage::Registered(pass, PassOptions::parse(pass, options)?))
    }

    /// Starts a pipeline that the program itself spells out.
    pub fn list(&self) -> PassList<'_> {
        PassList { registry: self, pipeline: Pipeline::new() }
    }

    /// Reads `builtin.module(inline, func.func(cse, canonicalize{top-down=false}))`. The outermost
    /// name is that of the op that it runs on, or `any`; it may be left out with its parentheses.
    pub fn parse(&self, text: &str) -> Result<Pipeline> {
        let mut rest = text;
        let mut pipeline = self.append(Pipeline::new(), &mut rest, 0)?;
        if !rest.trim().is_empty() {
            return Err(usage_error(format!("expected ',' or the end of the pass pipeline at '{rest}'")));
        }
        let [Stage::Nested(anchor @ Anchor { attribute: None, .. }, inner)] = &mut pipeline.stages[..] else {
            return Ok(pipeline);
        };
        let (anchor, inner) = (anchor.op_name.take(), std::mem::take(inner));
        let check = move |m: &mut Module, root: Op| match &anchor {
            Some(anchor) if anchor != m.op_name(root) => {
                Err(usage_error(format!("can't run '{anchor}' pass manager on '{}' op", m.op_name(root))))
            }
            _ => Ok(()),
        };
        Ok(Pipeline { stages: vec![Stage::Guard(std::sync::Arc::new(check))] }.then(inner))
    }

    /// Adds the stages that `rest` starts with, up to a closing parenthesis or its end.
    fn append(&self, mut pipeline: Pipeline, rest: &mut &str, depth: usize) -> Result<Pipeline> {
        let eat =
            |rest: &mut &str, token: char| rest.trim_start().strip_prefix(token).map(|after| *rest = after).is_some();
        let expect = |rest: &mut &str, token| {
            if eat(rest, token) {
                Ok(())
            } else {
                Err(usage_error(format!("expected '{token}' in the pass pipeline at '{rest}'")))
            }
        };
        let mut more = !rest.trim().is_empty() && !rest.trim_start().starts_with(')');
        while more {
            let name;
            (name, *rest) = rest.split_at(rest.find([',', '(', ')', '{']).unwrap_or(rest.len()));
            if depth > MAX_NESTING {
                return Err(usage_error(format!("the pass pipeline nests deeper than {MAX_NESTING}")));
            } else if eat(rest, '(') {
                pipeline = pipeline.nest(name.trim(), self.append(Pipeline::new(), rest, depth + 1)?);
                expect(rest, ')')?;
            } else {
                let mut options = "";
                if eat(rest, '{') {
                    (options, *rest) = rest.split_at(find_unquoted(rest, |byte| byte == b'}'));
                    expect(rest, '}')?;
                }
                pipeline.stages.push(self.stage(name.trim(), options)?);
            }
            more = eat(rest, ',');
        }
        Ok(pipeline)
    }
}

/// Builds a pipeline of registered passes alone, whose text can therefore be replayed.
///
/// ```
/// # use spirula_ir::*;
/// static PASSES: &[PassDef] = &[PassDef::new("wait", "Waits", |_, _, _| Ok(())).with_options(&[("ms", "How long")])];
/// let pipeline = PassRegistry::new(&[PASSES]).list().pass("wait{ms=5}").pass_if(false, "wait").finish();
/// assert_eq!(pipeline.to_string(), "wait{ms=5}");
/// ```
#[must_use]
pub struct PassList<'a> {
    registry: &'a PassRegistry,
    pipeline: Pipeline,
}

impl PassList<'_> {
    /// Adds a pass, written as in a pipeline's text.
    ///
    /// # Panics
    /// If the registry has no such pass, or the pass no such option.
    pub fn pass(mut self, text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        let (name, options) = text.strip_suffix('}').and_then(|it| it.split_once('{')).unwrap_or((text, ""));
        match self.registry.stage(name, options) {
            Ok(stage) => self.pipeline.stages.push(stage),
            Err(error) => panic!("'{text}' is no registered pass: {error:?}"),
        }
        self
    }

    /// As [`Self::pass`], if `wanted`.
    pub fn pass_if(self, wanted: bool, text: impl AsRef<str>) -> Self {
        if wanted { self.pass(text) } else { self }
    }

    /// Adds passes that run on each op that `anchor` picks; see [`Pipeline::nest`].
    pub fn nest(self, anchor: &str, inner: impl FnOnce(Self) -> Self) -> Self {
        let inner = inner(self.registry.list()).pipeline;
        if inner.stages.is_empty() { self } else { PassList { pipeline: self.pipeline.nest(anchor, inner), ..self } }
    }

    /// The pipeline.
    pub fn finish(self) -> Pipeline {
        self.pipeline
    }
}
