//! The files of `simulate`, turned into the objects that a cluster would hold after applying them.

use anyhow::{Result, anyhow};

pub use crate::controllers::{Copies, Input};
pub use crate::read::wanted::kinds_to_list;
pub use crate::read::{Manifest, Request, Turn};

use crate::controllers::apply;
use crate::read::Contents;
use crate::read::wanted::Wanted;
use crate::read::warnings::one_line;

/// `wanted` says whether objects of an `apiVersion` and `kind` are of use. Nodes and Pods always are, and Secrets
/// never are.
pub fn read(request: Request, wanted: impl Fn(&str, &str) -> bool + 'static) -> Result<Input> {
    read_and_apply(request, &Wanted::new(wanted)).map_err(|error| anyhow!(one_line(&format!("{error:#}"))))
}

fn read_and_apply(request: Request, wanted: &Wanted) -> Result<Input> {
    let is_replay = request.is_replay;
    apply(Contents::read(request, wanted)?, wanted, is_replay)
}
