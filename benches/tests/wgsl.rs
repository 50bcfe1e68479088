//! The WGSL shaders of `tests/shaders`, as naga compiles them. The test lives here, as only this
//! package depends on naga.

#[path = "../../tests/shaders/harness.rs"]
mod harness;

use std::path::Path;

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

#[test]
fn shaders_as_naga_writes_them_run_as_on_a_driver() {
    let reference = if spirula::device::open("vulkan").is_ok() { "vulkan" } else { "interpreter" };
    for path in harness::sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/shaders"), "wgsl") {
        let module = naga::front::wgsl::parse_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        let info = Validator::new(ValidationFlags::all(), Capabilities::default()).validate(&module).unwrap();
        let binary = spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
        harness::compare(&path.display().to_string(), &binary, reference);
    }
}
