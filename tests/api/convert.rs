//! The dialect conversion driver.

use spirula::Module;
use spirula::dialects::{arith, cf, func, math};
use spirula::ir::convert::{Conversion, Converter, Patterns, SameTypes, Target, TypeConverter, Unconvertible};
use spirula::ir::prelude::*;

/// Narrows `f64`, and refuses `f16`.
struct Narrow;

impl TypeConverter for Narrow {
    fn convert_type(&self, _: &mut Module, ty: Type) -> Result<Type, Unconvertible> {
        match ty {
            Type::F64 => Ok(Type::F32),
            Type::F16 => Err(Unconvertible::new("is too small").help("use f32")),
            _ => Ok(ty),
        }
    }
}

fn is_narrow(m: &Module, op: impl Into<Op>) -> bool {
    let op = op.into();
    !m.operand_types(op).contains(&Type::F64) && !m.result_types(op).contains(&Type::F64)
}

fn keep_kind(cx: &mut Conversion<Narrow>, op: Op) -> Result<()> {
    let def = cx.def(op);
    cx.rename(op, def)
}

/// The lines of the function's body after a conversion, or the error's message.
fn convert<'a, C: TypeConverter>(
    body: &str,
    run: fn(Converter<'a, C>, &mut Module, Op) -> Result<()>,
    converter: Converter<'a, C>,
) -> Result<String, String> {
    let mut m = spirula::parse(format!("func.func @f(%x: f64, %h: f16) {{\n{body}\n}}")).unwrap();
    let function = m.find_all::<func::Func>(m.root())[0].0;
    run(converter, &mut m, function).map_err(|error| error.message().to_owned())?;
    m.verify().unwrap();
    let text = m.print_op(function, PrintOptions::default());
    let lines: Vec<&str> = text.lines().skip(1).map(str::trim).take_while(|&line| line != "}").collect();
    Ok(lines.join("\n").replace("builtin.unrealized_conversion_cast", "cast"))
}

#[test]
fn casts_appear_only_at_the_edge_of_a_partial_conversion() {
    let mut patterns = Patterns::new();
    patterns.rename::<math::AbsF, arith::NegF>();
    let converter = Converter { target: &Target::new(), patterns: &patterns, types: &Narrow };
    let body =
        "%a = math.absf %x : f64  %b = math.absf %a : f64  %c = math.sqrt %b : f64  %d = math.absf %h : f16  return";
    let expected = "%0 = cast %arg0 : f64 to f32
%1 = arith.negf %0 : f32
%2 = arith.negf %1 : f32
%3 = cast %2 : f32 to f64
%4 = math.sqrt %3 : f64
%5 = math.absf %arg1 : f16
return";
    assert_eq!(convert(body, Converter::partial, converter).unwrap(), expected);
}

#[test]
fn a_use_may_come_before_its_definition() {
    let mut patterns = Patterns::new();
    patterns.add_for(arith::NegF::KIND, keep_kind).add(|cx, op: arith::Constant| {
        let one = arith::ArithBuild::const_float(&mut **cx, Type::F32, 1.0);
        cx.replace(op, &[one]);
        Ok(())
    });
    let target = Target::new().legal_dialect("cf").legal::<func::Return>();
    let target = target.legal_if::<arith::NegF>(is_narrow).legal_if::<arith::Constant>(is_narrow);
    let body =
        "cf.br ^define  ^use: %b = arith.negf %a : f64  return  ^define: %a = arith.constant 1.0 : f64  cf.br ^use";
    let converted =
        convert(body, Converter::full, Converter { target: &target, patterns: &patterns, types: &Narrow }).unwrap();
    assert!(converted.contains("arith.negf %cst : f32") && !converted.contains("f64"), "{converted}");
}

#[test]
fn a_failure_names_the_op_and_the_reason() {
    let mut patterns = Patterns::new();
    patterns.rename::<math::AbsF, arith::NegF>();
    let target = Target::new().legal_dialect("arith").legal_dialect("func");
    let fail = |body| {
        convert(body, Converter::full, Converter { target: &target, patterns: &patterns, types: &Narrow }).unwrap_err()
    };
    assert_eq!(fail("%a = math.absf %h : f16  return"), "'math.absf' op uses f16, which is too small");
    assert_eq!(fail("%a = math.sqrt %x : f64  return"), "'math.sqrt' op is not supported on this target");
    assert_eq!(fail("%a = math.absf %x : f64  return"), "'arith.negf' op needs f32, but the conversion leaves it f64");

    let converter = Converter { target: &Target::new().illegal::<cf::Br>(), patterns: &patterns, types: &Narrow };
    assert!(convert("cf.br ^end  ^end: return", Converter::partial, converter).unwrap_err().starts_with("'cf.br'"));
}

#[test]
fn new_ops_are_converted_in_turn_but_not_without_end() {
    let mut patterns = Patterns::new();
    patterns.rename::<math::Sin, math::Cos>().rename::<math::Cos, arith::NegF>();
    let (target, body) = (Target::new().illegal_dialect("math"), "%a = math.sin %x : f64  return");
    let converter = Converter { target: &target, patterns: &patterns, types: &SameTypes };
    assert_eq!(convert(body, Converter::partial, converter).unwrap(), "%0 = arith.negf %arg0 : f64\nreturn");

    patterns.rename::<math::Cos, math::Sin>();
    let converter = Converter { target: &target, patterns: &patterns, types: &SameTypes };
    assert!(convert(body, Converter::partial, converter).unwrap_err().ends_with("is rewritten without end"));
}

/// Splits each `i64` into two `i32`s.
struct Halves;

impl TypeConverter for Halves {
    fn part_types(&self, _: &mut Module, ty: Type) -> Option<Types> {
        (ty == Type::I64).then(|| Types::from_elem(Type::I32, 2))
    }
}

#[test]
fn parts_pass_through_the_ops_that_carry_them_and_are_converted_in_turn() {
    let mut patterns = Patterns::<Halves>::new();
    patterns.rename::<arith::OrI, arith::AddI>().add(|cx, op: arith::XOrI| {
        let (lhs, rhs) = (cx.parts(op.lhs(cx)), cx.parts(op.rhs(cx)));
        let halves = [0, 1].map(|half| arith::OrI::build(cx, lhs[half], rhs[half]).result(cx));
        cx.define(op.result(cx), &halves);
        cx.erase_last(op);
        Ok(())
    });
    let convert = |text: &str| {
        let mut m = spirula::parse(text).unwrap();
        let (root, target) = (m.root(), Target::anything().illegal::<arith::OrI>());
        let outcome = Converter { target: &target, patterns: &patterns, types: &Halves }.full(&mut m, root);
        outcome.map(|()| m.verify().unwrap()).map(|()| m.to_string()).map_err(|error| error.message().to_owned())
    };
    let before = "func.func @f(%x: i64, %c: i1) -> i64 {
        cf.br ^define
      ^use(%z: i64):
        %s = arith.select %c, %y, %z : i64
        return %s : i64
      ^define:
        %y = scf.execute_region -> i64 {
          %r = func.call @f(%x, %c) : (i64, i1) -> i64
          %m = arith.xori %r, %x : i64
          scf.yield %m : i64
        }
        cf.br ^use(%x : i64)
    }";
    let after = "func.func @f(%x0: i32, %x1: i32, %c: i1) -> (i32, i32) {
        cf.br ^define
      ^use(%z0: i32, %z1: i32):
        %s0 = arith.select %c, %y#0, %z0 : i32
        %s1 = arith.select %c, %y#1, %z1 : i32
        return %s0, %s1 : i32, i32
      ^define:
        %y:2 = scf.execute_region -> (i32, i32) {
          %r:2 = func.call @f(%x0, %x1, %c) : (i32, i32, i1) -> (i32, i32)
          %m0 = arith.addi %r#0, %x0 : i32
          %m1 = arith.addi %r#1, %x1 : i32
          scf.yield %m0, %m1 : i32, i32
        }
        cf.br ^use(%x0, %x1 : i32, i32)
    }";
    assert_eq!(convert(before), Ok(spirula::parse(after).unwrap().to_string()));
    let refusal = convert("func.func @f(%x: i64) { %0 = arith.muli %x, %x : i64  return }");
    assert_eq!(refusal, Err("'arith.muli' op is not supported on this target".into()));
}

#[test]
fn the_direct_route_to_spirv_expands_what_has_no_pattern() {
    use spirula::dialects::{func, spirv};
    use spirula::lowering::to_spirv::{self, BasicTypeConverter, Environment, Lowering, SignatureConverter};

    fn as_entry(cx: &mut Lowering, function: func::Func) -> Result<()> {
        let (signature, abi) =
            (SignatureConverter { basic: cx.types }, spirv::EntryPointAbi::with_workgroup_size([1; 3]));
        to_spirv::lower_as_entry_function(cx, function, &signature, abi).map(drop)
    }
    let text = "func.func @corner(%grid: memref<?x?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rows = memref.dim %grid, %c0 : memref<?x?xf32>
      %last = arith.subi %rows, %c1 : index
      %value = memref.load %grid[%last, %c1] : memref<?x?xf32>
      %erf = math.erf %value : f32
      memref.store %erf, %grid[%c0, %c0] : memref<?x?xf32>
      return
    }";
    let m = &mut spirula::parse(text).unwrap();
    let (root, environment) = (m.root(), Environment::of(m, m.root()));
    to_spirv::expand_to_core(m, root, &environment).unwrap();
    let function = m.find_all::<func::Func>(root)[0];
    let module = to_spirv::build_module(&mut Builder::before(m, function), &environment);
    m.move_op(function, Point::End(m.body(module)));
    let mut patterns = to_spirv::patterns(|_| true);
    patterns.add(as_entry);
    let types = BasicTypeConverter::new(m, environment);
    Converter { target: &Target::new().legal_dialect("spirv"), patterns: &patterns, types: &types }
        .full(m, module.0)
        .unwrap();
    spirula::passes().parse("spirv-lower-abi-attrs,spirv-update-vce").unwrap().run(m).unwrap();
    m.verify().unwrap();

    let module = m.find_all::<spirv::SpirvModule>(root)[0];
    let words = spirula::backend::spirv::serialize(m, module.0, &Default::default()).unwrap();
    assert_eq!(words[0], 0x0723_0203);
    #[cfg(feature = "jit")]
    {
        let kernels = spirula::Kernels::from_spirv("corner", &words, &spirula::Options::new()).unwrap();
        let mut grid = [0.0, 0.0, 0.0, 0.0, 0.0, 1.0f32];
        kernels.get("corner").unwrap().launch(1, (&mut grid, &mut [3], &mut [2])).unwrap();
        assert!((grid[0] - 0.842_700_8).abs() < 1e-6, "{grid:?}");
    }
}
