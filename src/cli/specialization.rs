//! The flag with which `launch` and `translate` set specialization constants.

use spirula_backend::spirv;

use crate::Result;

#[derive(clap::Args)]
pub struct Specialization {
    /// Set a specialization constant of a SPIR-V binary, by its name or its id
    #[arg(long = "spec", value_name = "NAME=VALUE", value_parser = parse_setting)]
    settings: Vec<(String, String)>,
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE or ID=VALUE")
}

impl Specialization {
    #[cfg(feature = "jit")]
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    pub fn apply(&self, binary: &mut [u32]) -> Result<()> {
        spirv::specialize_by_name(binary, &self.settings)
    }
}
