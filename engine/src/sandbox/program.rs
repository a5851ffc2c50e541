use std::time::Duration;

use berth_aot_cache::Artifact;
use berth_module::{Module, Tier};

use super::layout::Layout;
use super::vm::Vm;
use super::{compiled, interpreted};
use crate::fault::Fault;

/// A module, ready to be instantiated.
pub enum Program {
    Interpreted(interpreted::Code),
    Compiled(compiled::Code),
}

impl Program {
    pub fn interpreted(module: &Module) -> Result<Self, Fault> {
        Ok(Self::Interpreted(interpreted::Code::load(module)?))
    }

    pub fn compiled(artifact: &Artifact) -> Result<Self, Fault> {
        Ok(Self::Compiled(compiled::Code::load(artifact)?))
    }

    pub fn tier(&self) -> Tier {
        match self {
            Self::Interpreted(_) => Tier::Interpreted,
            Self::Compiled(_) => Tier::Compiled,
        }
    }

    pub(super) fn instantiate(&self, module: &Module, layout: Layout, timeout: Duration) -> Result<Box<dyn Vm>, Fault> {
        Ok(match self {
            Self::Interpreted(code) => Box::new(interpreted::Instance::new(code, module, layout)?),
            Self::Compiled(code) => Box::new(compiled::Instance::new(code, module, layout, timeout)?),
        })
    }
}
