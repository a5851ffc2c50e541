//! Why a pod's claims rule a node out.

use berth_sdk::Reason;

/// Why a node will not do. Each is one bit of a set.
#[derive(Clone, Copy)]
pub enum Conflict {
    NodeAffinity = 1,
    NoVolume = 2,
    NoSpace = 4,
    VolumeMissing = 8,
}

impl Conflict {
    /// The text for every set, at the set's index.
    pub fn reasons() -> Vec<Reason> {
        let texts = [
            (Self::NodeAffinity, "node(s) didn't match PersistentVolume's node affinity"),
            (Self::NoVolume, "node(s) didn't find available persistent volumes to bind"),
            (Self::NoSpace, "node(s) did not have enough free storage"),
            (Self::VolumeMissing, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"),
        ];
        let lines = |set: usize| Vec::from_iter(texts.iter().filter(|it| set & it.0 as usize != 0).map(|it| it.1));
        (0..1 << texts.len()).map(|set| lines(set).join("\n").into()).collect()
    }
}
