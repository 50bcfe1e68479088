//! Host functions and tensors from the typed builder.

use spirula::builder::{Buf, Host, ModuleBuilder, Size, Strided, Val, X};
use spirula::{Argument, Array, Engine, ErrorKind, Options, Runner, Symbols, View, device};

use crate::support;

fn devices() -> impl Iterator<Item = Options> {
    let has_vulkan = cfg!(feature = "vulkan") && support::has("vulkan");
    let names = ["interpreter", "cpu"].into_iter().chain(has_vulkan.then_some("vulkan"));
    names.map(|name| Options::new().device(device::open(name).unwrap()))
}

#[test]
fn functions_call_each_other_themselves_and_closures() {
    let module = ModuleBuilder::new()
        .function("both", |f| {
            let (n, text) = (f.scalar::<u64>(), f.buffer::<u8>());
            let factorial: Val<u64> = f.call("factorial", n);
            f.result((factorial, f.call::<Val<u32>>("vowels", text)));
        })
        .function("factorial", |f| {
            let n = f.scalar::<u64>();
            f.result(f.if_else(n.le(1), || f.constant(1), || n * f.call::<Val<u64>>("factorial", n - 1)));
        });
    let vowels = |text: &[u8]| text.iter().filter(|letter| b"aeiou".contains(letter)).count() as u32;
    let engine = Engine::new(module.finish(), &Options::new().symbols(Symbols::new().define("vowels", vowels).clone()));
    let both = engine.unwrap().function::<(u64, &[u8]), (u64, u32)>("both").unwrap();
    assert_eq!(both.call((20, b"spirula")).unwrap(), (2_432_902_008_176_640_000, 3));
}

#[test]
fn a_call_with_other_types_names_its_rust_line() {
    let line = line!() + 1;
    let module = ModuleBuilder::new().function("caller", |f| f.call("callee", f.constant(1.0f32)));
    let error =
        Engine::new(module.function("callee", |f| _ = f.scalar::<i32>()).finish(), &Options::new()).unwrap_err();
    assert_eq!((error.kind(), error.position().unwrap().line), (ErrorKind::InvalidIr, line));
}

#[test]
fn a_function_allocates_and_launches_on_views() {
    let module = || {
        let module = ModuleBuilder::new().kernel("copy", [2, 1, 1], |k| {
            let (source, target, row) = (k.strided::<i32, 2>(), k.array::<i32, 2>(), k.global_id(X));
            k.when(row.lt(target.size(0)), || {
                k.for_each(0, target.size(1), |it| target.set([row, it], source.get([row, it])))
            });
        });
        module.function("turned_part", |f| {
            let whole: Strided<i32, 2> = f.strided();
            let (scratch, result): (Buf<i32, 2>, Buf<i32, 2>) =
                (f.alloc([whole.size(0), whole.size(1)]), f.alloc([3, 2]));
            f.launch("copy", whole.size(0), (whole, scratch));
            f.launch("copy", 2, (scratch.slice([1, 0], [2, 3]).transpose([1, 0]), result));
            f.free(scratch);
            f.result(result);
        })
    };
    let data: Vec<i32> = (0..13).collect();
    for options in devices() {
        let engine = Engine::new(module().finish(), &options).unwrap();
        let columns = View::strided(&data[..], 1, &[3, 4], &[1, 3]).unwrap();
        let result: Array<i32> = engine.get("turned_part").unwrap().call_returning((columns,)).unwrap();
        assert_eq!(result, Array { shape: vec![3, 2], data: vec![2, 3, 5, 6, 8, 9] });
    }
}

/// The shape and the elements of each result for a matrix of 2 by 3, which must be the same on all devices.
fn results_of(body: fn(&Host)) -> Vec<(Vec<usize>, Vec<i32>)> {
    let on = |options| {
        let mut program = Runner::new(options).load(ModuleBuilder::new().function("main", body).finish()).unwrap();
        let matrix = Argument::from(View::new(&[1, 2, 3, 4, 5, 6][..], &[2, 3]).unwrap());
        let results = program.call(vec![matrix]).unwrap();
        results.iter().map(|it| (it.shape().unwrap().to_vec(), it.as_slice().unwrap().to_vec())).collect::<Vec<_>>()
    };
    let mut all: Vec<_> = devices().map(on).collect();
    all.dedup();
    assert_eq!(all.len(), 1, "{all:?}");
    all.remove(0)
}

#[test]
fn tensors_are_mapped_broadcast_reduced_and_multiplied() {
    let results = results_of(|f| {
        let matrix = f.tensor::<i32>([None, Some(3)]);
        let (row, column) =
            (f.constant_tensor(&[3], &[10, 20, 30]), f.generate([2, 1], |at| at[0].cast::<i32>() * 100));
        f.result(matrix.map(|x| x * x) + row - column);
        f.result((matrix.sum(0), matrix.reduce(1, i32::MIN, |greatest, x| greatest.max(x))));
        f.result(matrix.matmul(matrix.transpose(&[1, 0])));
    });
    let expected = [
        (vec![2, 3], vec![11, 24, 39, -74, -55, -34]),
        (vec![3], vec![5, 7, 9]),
        (vec![2], vec![3, 6]),
        (vec![2, 2], vec![14, 32, 32, 77]),
    ];
    assert_eq!(results, expected);
}

#[test]
fn tensors_are_sliced_and_reshaped() {
    let results = results_of(|f| {
        let matrix = f.tensor::<i32>([None, None]);
        let flat = matrix.reshape([matrix.size(0) * matrix.size(1)]);
        f.result((matrix.slice(1, 1, 2), flat.reshape([Size::from(3), matrix.size(0).into()])));
        f.result((flat.slice(0, 4, 1).reshape([0; 0]), flat.sum(0).reshape([1, 1]), f.full([2], matrix.get([1, 0]))));
    });
    let expected = [
        (vec![2, 2], vec![2, 3, 5, 6]),
        (vec![3, 2], vec![1, 2, 3, 4, 5, 6]),
        (vec![], vec![5]),
        (vec![1, 1], vec![21]),
        (vec![2], vec![4, 4]),
    ];
    assert_eq!(results, expected);
}

#[test]
fn tensors_whose_sizes_differ_are_a_fault() {
    for options in devices() {
        let module = ModuleBuilder::new().function("main", |f| f.result(f.tensor::<i32>([None]) + f.tensor([None])));
        let error = Runner::new(options)
            .load(module.finish())
            .unwrap()
            .call(vec![(&[1, 2]).into(), (&[3]).into()])
            .unwrap_err();
        assert!(error.position().unwrap().file.ends_with("built_functions.rs"), "{error}");
    }
}
