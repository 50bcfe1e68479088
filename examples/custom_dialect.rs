//! A dialect of your own, from its declaration to SPIR-V.
//!
//! `wave` describes filters that run once for each sample of a signal. With no arguments, this
//! compiles a filter and prints each stage. With arguments it is `spirula opt`, knowing `wave` too:
//!
//! ```text
//! cargo run --example custom_dialect -- filter.mlir --wave-merge-gains --convert-wave-to-spirv
//! ```

use std::process::ExitCode;

use spirula::backend::spirv::{SerializeOptions, serialize};
use spirula::dialects::spirv::{self, BuiltIn, EntryPointAbi};
use spirula::dialects::{arith::ArithBuild, memref::MemRefBuild};
use spirula::ir::convert::{Converter, Target};
use spirula::ir::prelude::*;
use spirula::ir::rewrite::{Greedy, Pattern, Patterns};
use spirula::lowering::to_spirv::{self, BasicTypeConverter, Environment, Lowering, SignatureConverter};

mod wave {
    use spirula::ir::prelude::*;

    /// `!wave.sample`: the level of a signal at one moment.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Sample;

    impl DialectType for Sample {
        const NAME: &'static str = "wave.sample";

        fn parse(_: &mut Parser) -> Result<Self> {
            Ok(Self)
        }

        fn print(&self, _: &mut Printer) {}
    }

    /// `#wave.decibels<6>`: a gain.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Decibels(pub i32);

    impl DialectAttr for Decibels {
        const NAME: &'static str = "wave.decibels";

        fn parse(p: &mut Parser) -> Result<Self> {
            p.within("<", ">", Parser::integer).map(Self)
        }

        fn print(&self, p: &mut Printer) {
            write!(p, "<{}>", self.0);
        }
    }

    const SAMPLE: TypeConstraint = TypeConstraint::dialect::<Sample>().only(|m| m.dialect_type(Sample));
    const SIGNAL: TypeConstraint = TypeConstraint::new("a memref of samples with one dimension", |m, ty| {
        m.as_memref(ty).is_some_and(|signal| m.type_as::<Sample>(signal.element).is_some() && signal.shape.len() == 1)
    });

    ops! {
        OPS;

        /// A function that runs once for each sample.
        Filter = "wave.filter" () attrs(sym_name: SymbolNameAttr, function_type: FunctionTypeAttr)
            optional(arg_attrs: ArrayOf<DictionaryAttr>) regions(body: SINGLE_BLOCK)
            { traits: FUNCTION | ISOLATED, parse: function::parse, print: function::print }

        /// The current sample of a signal.
        Read = "wave.read" (signal: SIGNAL) => (sample: SAMPLE)
            { traits: READS, syntax: "$signal attr-dict `:` type($signal)" }

        /// A sample, louder or softer.
        Amplify = "wave.amplify" (input: SAMPLE) => (output: SAMPLE) attrs(gain: Decibels)
            { traits: PURE, syntax: "$input `by` qualified($gain) attr-dict" }

        /// Ends a filter, and makes a sample the current one of a signal.
        Emit = "wave.emit" (sample: SAMPLE, signal: SIGNAL)
            { traits: WRITES | TERMINATOR, parents: &["wave.filter"],
              syntax: "$sample `to` $signal attr-dict `:` type($signal)" }
    }
}

static WAVE: Dialect = Dialect {
    ops: &[wave::OPS],
    types: &[TypeDef::of::<wave::Sample>()],
    attrs: &[AttrDef::of::<wave::Decibels>()],
    ..Dialect::new("wave")
};

static PASSES: &[PassDef] = &[
    PassDef::new("wave-merge-gains", "Makes one gain of two in a row", |m, root, _| {
        Greedy::default().apply(m, root, &Patterns::from_iter([Pattern::new(merge_gains)]));
        Ok(())
    }),
    PassDef::new("convert-wave-to-spirv", "Makes each filter an entry point", |m, root, _| convert(m, root)),
];

fn merge_gains(b: &mut Builder, outer: wave::Amplify) -> bool {
    let Some(inner) = b.defined_by::<wave::Amplify>(outer.input(b)) else { return false };
    let Some(total) = inner.gain(b).0.checked_add(outer.gain(b).0) else { return false };
    let merged = wave::Amplify::build(b, inner.input(b), wave::Decibels(total));
    b.replace_with(outer, merged);
    true
}

/// Moves the filters into a `spirv.module`, and converts them there.
fn convert(m: &mut Module, root: Op) -> Result<()> {
    let environment = Environment::of(m, root);
    let module = to_spirv::build_module(&mut Builder::new(m, Point::End(m.body(root)), m.loc(root)), &environment);
    for filter in m.find_all::<wave::Filter>(root) {
        m.move_op(filter, Point::End(m.body(module)));
    }
    // The patterns below build `arith` and `memref` ops, which the stock ones then take further.
    let mut patterns = to_spirv::patterns(|_| true);
    patterns.add(lower_filter).add(lower_read).add(lower_amplify).add(lower_emit);
    let types = BasicTypeConverter::new(m, environment)
        .with_stand_ins(|m, ty| m.type_as::<wave::Sample>(ty).map(|_| Type::F32));
    Converter { target: &Target::new().legal_dialect("spirv"), patterns: &patterns, types: &types }.full(m, module.0)
}

fn lower_filter(cx: &mut Lowering, filter: wave::Filter) -> Result<()> {
    let signature = SignatureConverter { basic: cx.types };
    to_spirv::lower_as_entry_function(cx, filter, &signature, EntryPointAbi::with_workgroup_size([64, 1, 1])).map(drop)
}

/// Which sample this thread works on.
fn position(cx: &mut Lowering) -> Result<Value> {
    let environment = &cx.types.environment;
    to_spirv::builtin_component(cx, environment, BuiltIn::GlobalInvocationId, 0)
}

fn lower_read(cx: &mut Lowering, read: wave::Read) -> Result<()> {
    let (signal, position) = (read.signal(cx), position(cx)?);
    let level = cx.load(signal, &[position]);
    cx.replace(read, &[level]);
    Ok(())
}

fn lower_amplify(cx: &mut Lowering, amplify: wave::Amplify) -> Result<()> {
    let (input, wave::Decibels(gain)) = (cx.converted_operands(amplify)?[0], amplify.gain(cx));
    let factor = cx.const_float(Type::F32, 10f64.powf(f64::from(gain) / 20.0));
    let output = cx.mulf(input, factor);
    cx.replace(amplify, &[output]);
    Ok(())
}

fn lower_emit(cx: &mut Lowering, emit: wave::Emit) -> Result<()> {
    let (sample, signal, position) = (emit.sample(cx), emit.signal(cx), position(cx)?);
    cx.store(sample, signal, &[position]);
    spirv::Return::build(cx);
    cx.erase(emit);
    Ok(())
}

const FILTER: &str = "
wave.filter @louder(%input: memref<?x!wave.sample>, %output: memref<?x!wave.sample>) {
  %sample = wave.read %input : memref<?x!wave.sample>
  %boosted = wave.amplify %sample by #wave.decibels<26>
  %trimmed = wave.amplify %boosted by #wave.decibels<-6>
  wave.emit %trimmed to %output : memref<?x!wave.sample>
}";

fn main() -> Result<ExitCode, Error> {
    let (dialects, passes) = (spirula::dialects::registry().with(&WAVE), spirula::passes().with(PASSES));
    if std::env::args_os().len() > 1 {
        return Ok(spirula::cli::opt_main(&dialects, &passes));
    }
    let mut module = Module::parse(FILTER, dialects, ParseOptions::default())?;
    for stage in ["wave-merge-gains", "convert-wave-to-spirv", "spirv-lower-abi-attrs,spirv-update-vce"] {
        let outcome = passes.parse(stage)?.run(&mut module).and_then(|()| module.verify());
        outcome.map_err(|diagnostic| module.report(diagnostic))?;
        println!("// After {stage}:\n{}", module.print(PrintOptions::default()));
    }
    let converted = module.find_all::<spirv::SpirvModule>(module.root())[0];
    println!("// {} words of SPIR-V", serialize(&module, converted.0, &SerializeOptions::default())?.len());
    Ok(ExitCode::SUCCESS)
}
