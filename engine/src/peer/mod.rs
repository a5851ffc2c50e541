//! The guest ABI of kube-scheduler-wasm-extension.

mod protobuf;

use std::sync::Arc;
use std::time::Instant;

use berth_abi::declaration::Declaration;
use berth_abi::frame::{Call, Reply};
use berth_abi::host::Snapshot;
use berth_module::Module;

pub use self::protobuf::{encode_node, encode_pod};
use crate::guest::Guest;
use crate::sandbox::{Program, Sandbox};
use crate::{Fault, Settings};

pub(crate) fn check_imports(_: &Module) -> Result<(), Fault> {
    Err(Fault::Protocol("guests of kube-scheduler-wasm-extension cannot be loaded".into()))
}

pub(crate) fn declaration(_: &Program, module: &Module, _: &Arc<Settings>) -> Result<Declaration, Fault> {
    Ok(module.declaration().clone())
}

pub(crate) struct PeerGuest;

impl PeerGuest {
    pub fn start(_: Sandbox, _: Arc<Module>, _: Arc<Settings>, _: Instant) -> Result<Self, Fault> {
        Ok(Self)
    }
}

impl Guest for PeerGuest {
    fn call(&mut self, _: &Snapshot, _: &Call, _: &mut Reply, _: Instant) -> Result<(), Fault> {
        Err(Fault::Lost)
    }
}
