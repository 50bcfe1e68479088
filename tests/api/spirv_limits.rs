//! SPIR-V's universal limits: a module at one is written, and one past it is an error.

use spirula::backend::spirv::{SerializeOptions, serialize};

fn write(body: &str) -> Result<Vec<u32>, String> {
    let m =
        spirula::parse(format!("spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {{ {body} }}"))
            .unwrap();
    let module = m.children(m.root()).next().unwrap();
    serialize(&m, module, &SerializeOptions { names: true, debug_lines: false }).map_err(|error| error.message().into())
}

fn holds_up_to(most: usize, what: &str, body: impl Fn(usize) -> String) {
    write(&body(most)).unwrap();
    let error = write(&body(most + 1)).unwrap_err();
    assert!(error.contains(&format!("more than the {most} {what}")), "{error}");
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn variable(name: &str, ty: &str) -> String {
    format!("spirv.GlobalVariable @{name} : !spirv.ptr<{ty}, Private>")
}

#[test]
fn declarations() {
    holds_up_to(65_535, "characters", |length| variable(&"x".repeat(length), "i32"));
    holds_up_to(65_535, "global variables", |count| list(count, "\n", |number| variable(&format!("v{number}"), "i32")));
    holds_up_to(16_383, "members", |count| {
        variable("v", &format!("!spirv.struct<({})>", list(count, ",", |_| "i32".into())))
    });
    holds_up_to(255, "parameters", |count| {
        format!("spirv.func @f({}) \"None\" {{ spirv.Return }}", list(count, ",", |number| format!("%p{number}: i32")))
    });
}

#[test]
fn switch_cases() {
    holds_up_to(16_383, "cases", |count| {
        format!(
            "spirv.func @f(%selector: i32) \"None\" {{
               spirv.mlir.selection {{
                 spirv.Switch %selector : i32, [default: ^end, {}]
               ^case:
                 spirv.Branch ^end
               ^end:
                 spirv.mlir.merge
               }}
               spirv.Return
             }}",
            list(count, ",", |number| format!("{number}: ^case"))
        )
    });
}

#[test]
fn nested_types() {
    let nest = |depth, open: &str, close: &str| open.repeat(depth) + "i32" + &close.repeat(depth);
    holds_up_to(255, "levels of structs", |depth| variable("v", &nest(depth, "!spirv.struct<(", ")>")));
    holds_up_to(255, "indices", |depth| {
        let (ty, indices) = (nest(depth, "!spirv.array<1 x ", ">"), list(depth, ",", |_| "0 : i32".into()));
        format!("spirv.func @f(%a: {ty}) \"None\" {{ %x = spirv.CompositeExtract %a[{indices}] : {ty}\nspirv.Return }}")
    });
}
