//! Making kernels, and parting them from the host code that launches them.

mod forall;
mod launches;
mod mapping;
mod outline;
mod parallel;
mod split;

use spirula_ir::PassDef;

pub use self::forall::launch_mapped_loops;
pub use self::launches::{Learn, learn_from_launches};
pub(crate) use self::launches::{known_shared_bytes, promise_size};
pub use self::mapping::{MappingPolicy, map_parallel_loops};
pub use self::outline::outline;
pub use self::parallel::parallel_loops_to_launches;
pub use self::split::{find, keep_host, keep_kernels, list, qualified_name, with_symbols};
pub(crate) use self::split::{keep, modules};

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("gpu-kernel-outlining", "Moves the body of each gpu.launch into a kernel", |m, root, _| {
        outline(m, root)
    }),
    PassDef::new(
        "gpu-learn-from-launches",
        "Gives kernels the sizes and constants that all launches agree on",
        |m, root, options| {
            let only_workgroups = options.flag("only-workgroups", false)?;
            learn_from_launches(m, root, if only_workgroups { Learn::WorkgroupSizes } else { Learn::Everything })
        },
    )
    .with_options(&[("only-workgroups", "Others launch the kernels too, with the same workgroups and shared memory")]),
    PassDef::new("gpu-keep-host", "Erases all device code but the signatures of kernels", |m, root, _| {
        keep_host(m, root);
        Ok(())
    }),
    PassDef::new("gpu-keep-kernels", "Erases all but the kernels and what they reach", |m, root, _| {
        keep_kernels(m, root);
        Ok(())
    }),
    PassDef::new("gpu-map-parallel-loops", "Maps parallel loops to workgroups and threads", |m, root, options| {
        let policies =
            [("outermost-first", MappingPolicy::OutermostFirst), ("innermost-first", MappingPolicy::InnermostFirst)];
        map_parallel_loops(m, root, options.choice("mapping-policy", &policies)?.unwrap_or_default());
        Ok(())
    })
    .with_options(&[(
        "mapping-policy",
        "Which dimension gets the x axis: outermost-first (the default) or innermost-first",
    )]),
    PassDef::new("gpu-launch-mapped-loops", "Turns each scf.forall with a GPU mapping into a launch", |m, root, _| {
        launch_mapped_loops(m, root);
        Ok(())
    }),
    PassDef::new("convert-parallel-loops-to-gpu", "Turns mapped parallel loops into launches", |m, root, _| {
        parallel_loops_to_launches(m, root);
        Ok(())
    }),
];
