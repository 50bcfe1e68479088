//! Large texts, whose repeated lines and ops are read, verified and printed from tables.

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
fn aliases_are_numbered_in_order_all_through_a_large_text() {
    let with_map = |factor| format!("module attributes {{x.map = affine_map<(d) -> (d * {factor})>}} {{}}\n");
    let printed = spirula::parse(with_map(2) + &functions(2000, BODY) + &with_map(3)).unwrap().to_string();
    assert!(printed.starts_with("#map = affine_map<(d0) -> (d0 * 2)>\n#map1 = affine_map<(d0) -> (d0 * 3)>\n"));
    assert!(printed.ends_with("  module attributes {x.map = #map1} {\n  }\n}\n"));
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
