//! Large texts, whose repeated lines and ops are read and verified from tables, and printed on two threads.

use std::path::Path;

use spirula::ir::PrintOptions;

/// Lines that look alike but differ in meaning, or that go on in the next line.
const BODY: &str = r#"
    %one = arith.constant 1 : i32
    %twice = arith.addi %a, %a : i32
    %sum = arith.addi %twice, %one : i32
    %wrapped = arith.addi %one, %twice overflow<nsw> : i32
    %noted = arith.addi %sum, %wrapped
      {note = "%a, %b"} : i32
    %continued = arith.subi %noted, %a : i32
      loc("elsewhere":1:2)
    %low, %high = arith.mului_extended %continued, %a : i32 // %a, %b
    %pair:2 = arith.mului_extended %high, %low : i32
    %difference = arith.subi %pair#1, %pair#0 : i32
    %picked = arith.select %flag, %pair#1, %difference : i32
    cf.assert %flag, "100% of %a"
    cf.assert %flag, "100% of %b"
    %i = arith.index_cast %a : i32 to index
    %j = arith.index_cast %sum : i32 to index
    %grid = memref.alloca() : memref<4x4xi32>
    %across = affine.load %grid[symbol(%i), symbol(%j)] : memref<4x4xi32>
    %diagonal = affine.load %grid[symbol(%i), symbol(%i)] : memref<4x4xi32>
    vector.print
    %after = arith.addi %across, %diagonal : i32
    vector.print
    %after : i32
    func.return %picked : i32
"#;

fn functions(count: usize, body: &str) -> String {
    format!("module {{ func.func @f(%a: i32, %flag: i1) -> i32 {{ {body} }} }}\n").repeat(count)
}

#[test]
fn the_last_of_many_functions_prints_as_the_first() {
    let inside = |count| {
        let printed = spirula::parse(functions(count, BODY)).unwrap().to_string();
        printed.strip_prefix("module {\n").and_then(|rest| rest.strip_suffix("}\n")).unwrap().to_owned()
    };
    assert!(inside(2000) == inside(2).repeat(1000));
}

#[test]
fn a_fault_in_a_repeated_line_is_found_at_its_place() {
    let lines = functions(200, BODY).lines().count() as u32;
    for (sound, faulty, line, message) in [
        ("%twice, %one : i32", "%twice, %flag : i32", 4, "expects different type"),
        ("%twice, %one : i32", "%twice, %picked : i32", 4, "does not dominate"),
        ("%a, %a : i32", "%a, %nobody : i32", 3, "undeclared SSA value"),
        ("%sum = ", "%twice = ", 4, "redefinition of SSA value '%twice'"),
    ] {
        let error = spirula::parse(functions(200, BODY) + &functions(1, &BODY.replace(sound, faulty))).unwrap_err();
        assert!(error.message().contains(message), "{error}");
        assert_eq!(error.position().unwrap().line, lines + line);
    }
}

#[test]
fn aliases_and_resources_are_numbered_in_order_all_through_a_large_text() {
    let module = |number: usize| {
        let map = format!("memref<1xi8, affine_map<(d) -> (d * {})>>", number / 2 + 2);
        let resource = format!("dense_resource<r{number}> : tensor<1xi8>");
        format!("module attributes {{x.a = {map}, x.b = distinct[{number}]<>, x.c = {resource}}} {{}}\n")
    };
    let resources = r#"{-# dialect_resources: { builtin: { r11999: "0x0100000002", r0: "0x0100000001" } } #-}"#;
    let printed = spirula::parse((0..12_000).map(module).collect::<String>() + resources).unwrap().to_string();
    assert!(printed.starts_with("#map = affine_map<(d0) -> (d0 * 2)>\n#map1 = affine_map<(d0) -> (d0 * 3)>\n"));
    for (number, line) in printed.lines().filter(|line| line.contains("x.a")).enumerate().skip(2) {
        let attrs = format!("#map{}>, x.b = distinct[{number}]<>, x.c = dense_resource<r{number}>", number / 2);
        assert!(line.contains(&attrs), "{line}");
    }
    assert!(printed.contains("r0: \"0x0100000001\",\n      r11999: \"0x0100000002\"\n"));
}

/// A small text is read with no tables. In a large one, the second copy of each line can repeat the first.
#[test]
fn every_program_of_this_repository_reads_the_same_as_part_of_a_large_text() {
    let mut folders = ["tests/cases", "examples", "benches/programs"]
        .map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it))
        .to_vec();
    let mut compared = 0;
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() && !path.ends_with("target") {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "mlir") {
                let text = std::fs::read_to_string(&path).unwrap();
                let twice = |part: &str| format!("module {{\n{part}\n}}\n").repeat(2);
                for small in text.split("// -----").map(twice).filter(|small| small.len() < 16 << 10) {
                    let read = |text: &str| {
                        let options = PrintOptions { generic: true, debug_info: true, ..PrintOptions::default() };
                        spirula::parse(text).map(|m| m.print(options)).map_err(|error| error.to_string())
                    };
                    let expected = read(&small);
                    assert!(read(&(small + &" ".repeat(16 << 10))) == expected, "{}", path.display());
                    compared += usize::from(expected.is_ok());
                }
            }
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_text_that_goes_out_in_parts_is_the_same_text() {
    for head in ["", "module attributes {x.map = affine_map<(d) -> (d * 2)>} {}"] {
        let (m, mut written) = (spirula::parse(format!("{head} {}", functions(2000, BODY))).unwrap(), Vec::new());
        m.print_to(&mut written, Default::default()).unwrap();
        assert!(written == m.to_string().as_bytes());
    }
}

#[test]
fn printing_reports_a_sink_that_is_full() {
    let (m, mut room) = (spirula::parse(functions(2000, BODY)).unwrap(), vec![0; 200_000]);
    let error = m.print_to(&mut room[..], Default::default()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::WriteZero);
}

#[test]
fn a_float_attribute_is_rounded_to_its_type() {
    let mut m = spirula::parse("").unwrap();
    let tenth = m.float_attr(spirula::ir::Type::F32, 0.1);
    assert_eq!(m.as_float(tenth), Some(f64::from(0.1f32)));
}

#[test]
fn the_second_half_of_a_large_text_means_what_it_would_in_a_small_one() {
    let function = r#"
      func.func private @f(%x: memref<4xf32, #map, 3> loc("a":1:2), %p: !spirv.ptr<vector<2xf16>, Function>)
          attributes {x.a = [@f, "b", dense<1> : tensor<2xi8>, #spirv.vce<v1.0, [Shader], []>, {c = 1.5 : bf16}]} {
        cf.br ^next(%x : memref<4xf32, #map, 3>) loc(#place)
      ^next(%y: memref<4xf32, #map, 3>):
        return
      }"#;
    let (head, tail) = ("#map = affine_map<(d) -> (d * 2)>\n", "\n#place = loc(\"b\":3:4)");
    let read = |text: String| {
        let options = PrintOptions { debug_info: true, ..PrintOptions::default() };
        spirula::parse(text).map(|m| m.print(options)).map_err(|error| error.to_string())
    };
    for (before, inside, after, is_valid) in [
        ("module {", function, "\n} module @next {}", true),
        ("%x = arith.constant 1 : i32", function, "", false),
        ("%z = arith.constant 1 : i32", &function.replace("return", "arith.addi %z, %z : i32 return"), "", false),
        ("gpu.module @m {", function, "\nmodule {} }", false),
        ("", function, "\nfunc.func @g() { nonsense }", false),
        ("", function, "\nmodule attributes {x.a = distinct[0]<>, x.b = loc(\"c\":1:1)} {}", true),
        ("", function, "\n!late = i8\nfunc.func private @g(!late)", true),
        (&"module {".repeat(299), function, &"}".repeat(299), false),
    ] {
        // The long comment puts the middle of the text just before the function.
        let text = |comment: usize| format!("{head}{before} //{}{inside}{after}{tail}", " ".repeat(comment));
        let expected = read(text(0));
        assert_eq!(expected.is_ok(), is_valid, "{expected:?}");
        assert_eq!(read(text(1 << 20)).map_err(first_line), expected.map_err(first_line));
    }
}

fn first_line(text: String) -> String {
    text.lines().next().unwrap().into()
}
