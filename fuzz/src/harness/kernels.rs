//! Running the passes for the CPU's kernels so that the interpreter can follow the program after each.

use spirula::dialects::arith::ArithBuild;
use spirula::dialects::func::{self, FuncBuild};
use spirula::dialects::gpu;
use spirula::ir::prelude::*;
use spirula::lowering::kernels::Learn;
use spirula::lowering::pipeline::shared;

/// The pass after which a kernel is a function that runs its whole grid.
const TO_FUNCTIONS: &str = "cpu-kernels-to-functions";

/// A pipeline for kernels as one for whole programs. The host code stays, and calls the kernels once they are
/// functions.
pub(super) fn with_host_code(kernels: &Pipeline) -> Pipeline {
    let parse =
        |text: &str| spirula::passes().parse(text.trim_matches([',', ' '])).expect("a pipeline's text reads back");
    let text = kernels.to_string().replace("gpu-keep-kernels", "");
    let (before, rest) = text.split_at(text.find(TO_FUNCTIONS).expect("the pipeline has that pass"));
    let (to_functions, after) = rest.split_once(',').expect("other passes follow");
    let to_functions = parse(to_functions);
    let prepared = shared::outlining(false, false).then(shared::learning(Learn::Everything)).then(parse(before));
    prepared
        .pass(TO_FUNCTIONS, move |m, _| to_functions.run(m).map(|()| call_in_place_of_launches(m)))
        .then(parse(after))
}

fn call_in_place_of_launches(m: &mut Module) {
    for launch in m.find_all::<gpu::LaunchFunc>(m.root()) {
        let function = SymbolTables::new().lookup(m, launch.0, &launch.kernel(m)).expect("the kernel is there");
        let b = &mut Builder::before(m, launch);
        // Outlining gives each launch a module of its own.
        let name = format!("{}.grid", b.str(launch.kernel(b)[0]));
        let name = b.name(name);
        let copy = b.at(Point::End(b.body(b.root())), |b| b.clone_op(function, &mut Mapping::new()));
        b.set_symbol_name(copy, name);
        let (sizes, no_shared_memory) = ([launch.grid_size(b), launch.block_size(b)].concat(), b.const_index(0));
        let arguments = [&sizes[..], &launch.kernel_operands(b), &[no_shared_memory]].concat();
        b.call(func::Func(copy), &arguments);
        b.erase(launch);
    }
    m.find_all::<gpu::GpuModule>(m.root()).into_iter().for_each(|module| m.erase(module));
}

#[test]
fn a_late_pass_on_kernels_is_blamed() {
    use spirula::dialects::arith;
    use spirula::lowering::pipeline::{cpu, host::HostOptions};

    let mistake = |m: &mut Module, root| {
        m.find_all::<arith::MulI>(root).into_iter().for_each(|product| m.set_def(product, arith::AddI::DEF));
        Ok(())
    };
    let pipeline = with_host_code(&cpu::pipeline(&HostOptions::default())).pass("planted", mistake);
    let is_fit = |program: &crate::Program| program.text.contains("gpu.barrier") && !program.features.faults;
    let program = (1..100).map(crate::Program::from_seed).filter(is_fit).min_by_key(|it| it.text.len()).unwrap();
    let case = super::interpret(&program, &Default::default(), super::execute::PATIENCE).unwrap();
    let finding = super::passes::blame(&case, &case.lowered, &pipeline, super::Finding::new("differs", ""));
    assert_eq!(finding.culprit, Some("planted"));
}
