//! Refusing a plugin that pairs a kind with the wrong plural.
//!
//! The cache holds one copy of each kind for all plugins. A list under a wrong plural would replace that copy with
//! nothing, or with another kind's objects.

use anyhow::bail;
use berth_abi::{Kind, OwnedKind};
use berth_objects::{BuiltIn, kinds};

/// One kind that one plugin declares.
pub(crate) struct DeclaredRead<'a> {
    pub plugin: &'a str,
    pub kind: &'a OwnedKind,
}

/// Each read must agree with Kubernetes about a built-in kind, and with the other reads about any other kind.
pub(crate) fn check_plurals(reads: &[DeclaredRead]) -> anyhow::Result<()> {
    for read in reads {
        check_against_kubernetes(read)?;
    }
    for (position, read) in reads.iter().enumerate() {
        let mut earlier = reads[..position].iter();
        if let Some(other) = earlier.find(|other| contradicts(other.kind.as_kind(), read.kind.as_kind())) {
            bail!(
                "{other}, but {read}; correct the one that differs from `kubectl api-resources --api-group={}`",
                read.kind.group()
            );
        }
    }
    Ok(())
}

fn check_against_kubernetes(read: &DeclaredRead) -> anyhow::Result<()> {
    let built_in = BuiltIn::ALL.iter().map(|built_in| built_in.kind());
    let known = built_in.chain(kinds::DEVICE_TAINT_RULES);
    let contradicted = known.filter(|real| contradicts(*real, read.kind.as_kind()));
    // A read that mixes two kinds up is told the plural of the kind that it names.
    if let Some(real) = contradicted.max_by_key(|real| real.kind() == read.kind.kind) {
        bail!("{read}, but Kubernetes serves {} as {:?}; correct the plugin", real.kind(), real.resource());
    }
    Ok(())
}

/// Whether the two give one kind two plurals, or one plural two kinds.
fn contradicts(one: Kind, other: Kind) -> bool {
    let has_same_name = one.kind() == other.kind();
    let has_same_plural = one.resource() == other.resource();
    one.api_version() == other.api_version() && has_same_name != has_same_plural
}

impl std::fmt::Display for DeclaredRead<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let OwnedKind { api_version, kind, resource } = self.kind;
        write!(f, "plugin {} declares {api_version} {kind} with the plural {resource:?}", self.plugin)
    }
}
