//! The functions of MLIR's runner libraries.
//!
//! Each works on the types that the program declares for it, so a wrong declaration cannot make it
//! misread memory.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use spirula_backend::report::{Printed, printf};
use spirula_dialects::abi::ScalarType;
use spirula_dialects::rt;
use spirula_ir::Error;

use super::random::Generator;
use super::{Bits, Environment, libm, memrefs};
use crate::Result;
use crate::data::{Block, HostValue, Kind, Lent, Signature};

#[derive(Clone)]
pub(super) struct Builtin {
    inputs: &'static [Slot],
    result: Option<Slot>,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    /// Gives the bits of its result, if it has one.
    General(fn(&mut Invocation) -> Result<u128>),
    Text(&'static str),
    /// Prints its argument by this format.
    Printf(&'static str),
    Math(libm::Function),
}

/// What a built-in accepts in one place of its signature.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Slot {
    Integer,
    Float,
    F32,
    F64,
    Number,
    MemRef,
    /// A memref of scalars.
    Scalars,
    /// A memref of scalars that it writes.
    Target,
}

impl Slot {
    fn accepts(self, kind: &Kind) -> bool {
        let is_float = kind.scalar().map(|scalar| matches!(Printed::of(scalar, 0), Printed::Float(_)));
        match self {
            Self::Integer => is_float == Some(false),
            Self::Float => is_float == Some(true),
            Self::F32 => kind.scalar() == Some(ScalarType::F32),
            Self::F64 => kind.scalar() == Some(ScalarType::F64),
            Self::Number => is_float.is_some(),
            Self::MemRef => matches!(kind, Kind::MemRef(_)),
            Self::Scalars | Self::Target => matches!(kind, Kind::MemRef(memref) if memref.element.lanes == 1),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Number => "a number",
            Self::MemRef => "a memref",
            Self::Scalars | Self::Target => "a memref of scalars",
        }
    }
}

pub(super) fn find(name: &str) -> Option<Builtin> {
    use Body::*;
    use Slot::*;
    let family = |prefix: &str, members: &[&str]| {
        let rest = name.strip_prefix(prefix);
        let after_rank =
            rest.and_then(|rest| rest.strip_prefix(|c: char| c.is_ascii_digit())?.strip_prefix(['d', 'D']));
        after_rank.or(rest).is_some_and(|member| members.contains(&member))
    };
    let elements = &["I8", "I16", "I32", "I64", "Ind", "F16", "BF16", "F32", "F64"];
    let complex = &["C32", "C64"];
    let (inputs, result, body): (&[Slot], _, _) = match name {
        "printOpen" => (&[], None, Text("( ")),
        "printClose" => (&[], None, Text(" )")),
        "printComma" => (&[], None, Text(", ")),
        "printNewline" => (&[], None, Text("\n")),
        "printI64" => (&[Integer], None, Printf("%d")),
        "printU64" => (&[Integer], None, Printf("%u")),
        "printF16" | "printBF16" | "printF32" | "printF64" => (&[Float], None, Printf("%g")),
        "printString" => (&[Integer], None, General(print_string)),
        "putchar" => (&[Integer], Some(Integer), General(put_char)),
        "printFlops" => (&[Float], None, General(print_flops)),
        "rtclock" => (&[], Some(F64), General(|_| Ok(now().as_secs_f64().to_bits().into()))),
        "nanoTime" => (&[], Some(Integer), General(|_| Ok(now().as_nanos()))),
        "rtsrand" => (&[Integer], Some(Integer), General(new_generator)),
        "rtrand" => (&[Integer, Integer], Some(Integer), General(draw)),
        "rtdrand" => (&[Integer], None, General(drop_generator)),
        "shuffle" => (&[Target, Integer], None, General(memrefs::shuffle)),
        "mlirAlloc" => (&[Integer], Some(Integer), General(|call| allocate(call, call.bits(0), 0))),
        "mlirAlignedAlloc" => {
            (&[Integer, Integer], Some(Integer), General(|call| allocate(call, call.bits(1), call.bits(0))))
        }
        "mlirFree" | "mlirAlignedFree" => (&[Integer], None, General(free)),
        rt::LEND_TO_C => (&[Integer], Some(Integer), General(lend_to_c)),
        rt::ADOPT_FROM_C => (&[Integer, Integer], None, General(adopt_from_c)),
        "memrefCopy" => (&[Integer, Scalars, Target], None, General(memrefs::copy)),
        "printMemrefVector4x4xf32" => (&[MemRef], None, General(memrefs::print)),
        "fillI32Buffer" => (&[Target, Number], None, General(memrefs::fill)),
        _ if family("printMemrefShape", elements) || family("printMemrefShape", complex) => {
            (&[MemRef], None, General(memrefs::print_shape))
        }
        _ if family("printMemref", elements) || family("printMemref", complex) => {
            (&[MemRef], None, General(memrefs::print))
        }
        _ if family("verifyMemRef", elements) => (&[Scalars, Scalars], Some(Integer), General(memrefs::verify)),
        _ if family("verifyMemRef", complex) => (&[MemRef, MemRef], Some(Integer), General(memrefs::verify)),
        _ if family("stdSort", elements) => (&[Integer, Target], None, General(memrefs::sort)),
        _ if family("fillResource", &["Float", "Int", "Int8"]) || family("fillF32Buffer", &[""]) => {
            (&[Target, Number], None, General(memrefs::fill))
        }
        _ => match libm::find(name)? {
            function @ libm::Function::Unary32(_) => (&[F32], Some(F32), Math(function)),
            function @ libm::Function::Binary32(_) => (&[F32, F32], Some(F32), Math(function)),
            function @ libm::Function::Unary64(_) => (&[F64], Some(F64), Math(function)),
            function @ libm::Function::Binary64(_) => (&[F64, F64], Some(F64), Math(function)),
        },
    };
    Some(Builtin { inputs, result, body })
}

impl Builtin {
    /// Its own signature, if that does not fit the declared one.
    pub(super) fn mismatch(&self, declared: &Signature) -> Option<String> {
        let accept = |slots: &[Slot], kinds: &[Kind]| {
            slots.len() == kinds.len() && slots.iter().zip(kinds).all(|(slot, kind)| slot.accepts(kind))
        };
        let list = |slots: &[Slot]| slots.iter().map(|slot| slot.name()).collect::<Vec<_>>().join(", ");
        let fits = accept(self.inputs, &declared.inputs) && accept(self.result.as_slice(), &declared.results);
        (!fits).then(|| format!("({}) -> ({})", list(self.inputs), list(self.result.as_slice())))
    }

    pub(super) fn writes(&self) -> bool {
        self.inputs.contains(&Slot::Target)
    }

    /// # Safety
    ///
    /// As for [`HostFunction::call`](super::HostFunction::call).
    pub(super) unsafe fn call(
        &self,
        signature: &Signature,
        arguments: &[HostValue],
        environment: &mut Environment,
    ) -> Result<Bits> {
        let mut call = Invocation { kinds: &signature.inputs, arguments, environment };
        let bits = match self.body {
            Body::General(body) => body(&mut call)?,
            Body::Text(text) => call.print(text)?,
            Body::Printf(format) => call.print(&call.formatted(format))?,
            Body::Math(function) => function.apply(|position| call.bits(position)),
        };
        Ok(self.result.map(|_| bits).into_iter().collect())
    }
}

/// One call of a built-in. Only [`Builtin::call`] makes one.
pub(super) struct Invocation<'a> {
    pub kinds: &'a [Kind],
    arguments: &'a [HostValue],
    pub environment: &'a mut Environment,
}

impl<'a> Invocation<'a> {
    pub(super) fn bits(&self, position: usize) -> u128 {
        self.arguments[position].bits()
    }

    pub(super) fn memref(&self, position: usize) -> Result<Lent<'a>> {
        // SAFETY: the caller of `Builtin::call` vouches for the buffers; only a `Target` is written.
        unsafe { Lent::new(self.arguments[position].as_memref().expect("the signature was checked")) }
    }

    pub(super) fn generator(&mut self, position: usize) -> Result<&mut Generator> {
        let handle = self.bits(position) as usize;
        let generator = self.environment.generators.get_mut(&handle).map(Box::as_mut);
        generator.ok_or_else(|| Error::new("this is not a generator that rtsrand has made"))
    }

    pub(super) fn print(&mut self, text: &str) -> Result<u128> {
        self.environment.print(text.as_bytes()).map(|()| 0)
    }

    fn number(&self, position: usize) -> Printed {
        Printed::of(self.kinds[position].scalar().expect("the signature was checked"), self.bits(position))
    }

    fn formatted(&self, format: &str) -> String {
        let mut text = String::new();
        printf(&mut text, format, &[self.number(0)]);
        text
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn print_string(call: &mut Invocation) -> Result<u128> {
    let start = call.bits(0) as usize;
    let allocation = call.environment.allocation_at(start);
    let allocation = allocation.ok_or_else(|| Error::new("the string is neither in a global nor in an allocation"))?;
    // SAFETY: the allocation lasts as long as the environment.
    let bytes = unsafe { Block::shared_bytes_at(start..allocation.end) };
    call.environment.print(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).map(|()| 0)
}

fn put_char(call: &mut Invocation) -> Result<u128> {
    let byte = call.bits(0) as u8;
    call.environment.print(&[byte]).map(|()| byte.into())
}

fn print_flops(call: &mut Invocation) -> Result<u128> {
    if let Printed::Float(flops) = call.number(0) {
        _ = writeln!(io::stderr(), "{:.6} GFLOPS", flops / 1e9);
    }
    Ok(0)
}

fn new_generator(call: &mut Invocation) -> Result<u128> {
    // The handle is a block as large as the generator, so that the memory limit counts it.
    let handle = call.environment.allocate(size_of::<Generator>() as u128, 0)?;
    let generator = Box::new(Generator::new(call.bits(0) as u32));
    call.environment.generators.insert(handle, generator);
    Ok(handle as u128)
}

fn draw(call: &mut Invocation) -> Result<u128> {
    let most = call.bits(1) as u64;
    Ok(call.generator(0)?.up_to(most).into())
}

fn drop_generator(call: &mut Invocation) -> Result<u128> {
    call.generator(0)?;
    let handle = call.bits(0) as usize;
    call.environment.generators.remove(&handle);
    free(call)
}

fn allocate(call: &mut Invocation, bytes: u128, alignment: u128) -> Result<u128> {
    call.environment.allocate(bytes, alignment as usize).map(|address| address as u128)
}

fn free(call: &mut Invocation) -> Result<u128> {
    let address = call.bits(0) as usize;
    let Environment { options, heap, c_heap, .. } = call.environment;
    if address == 0 {
        return Ok(0);
    } else if options.symbols.has_foreign_code() && heap.chunk_at(address).is_none() {
        // A C function may have returned it from `malloc`.
        c_heap.adopt(address, address);
    }
    call.environment.free(address).map(|()| 0)
}

fn lend_to_c(call: &mut Invocation) -> Result<u128> {
    let address = call.bits(0) as usize;
    Ok(call.environment.c_heap.lend(address) as u128)
}

fn adopt_from_c(call: &mut Invocation) -> Result<u128> {
    if !call.environment.options.shares_heap_with_c {
        return Err(Error::new("this program takes no memrefs from C"));
    }
    let [allocated, aligned] = [0, 1].map(|position| call.bits(position) as usize);
    call.environment.c_heap.adopt(allocated, aligned);
    Ok(0)
}
