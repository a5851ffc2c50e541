//! What a pod is made of, and what it takes from a node.

use super::accessors::{accessors, read_by_value};
use crate::byte_enum::byte_enum;
use crate::record::record;
use crate::text::same;

read_by_value!(ContainerKind => ContainerKind);

record! {
    /// An amount of one resource.
    #[derive(PartialEq)]
    pub struct Amount;

    #[derive(PartialEq)]
    pub struct AmountData {
        pub name: String,
        pub value: i64,
    }
}

accessors!(Amount {
    /// The resource's name.
    name: &str,
    /// Millicores for `cpu`, otherwise whole units, rounded up.
    value: i64,
});

impl Amount {
    #[inline]
    pub(crate) fn find(amounts: &[Self], name: &str) -> Option<i64> {
        amounts.iter().find(|amount| same(amount.name(), name)).map(Self::value)
    }
}

byte_enum! {
    /// When a container runs.
    ContainerKind {
        /// One of `spec.containers`.
        App,
        /// An init container that runs to completion.
        Init,
        /// An init container that keeps running.
        Sidecar,
    }
}

record! {
    /// A container of a pod.
    pub struct Container;

    pub struct ContainerData {
        pub name: String,
        pub image: String,
        pub requests: Vec<AmountData>,
        pub limits: Vec<AmountData>,
        pub kind: ContainerKind,
    }
}

accessors!(Container {
    /// The name.
    name: &str,
    /// The image, as written in the pod.
    image: &str,
    /// When it runs.
    kind: ContainerKind,
});

impl Container {
    /// Its requests, sorted by name.
    pub fn requests(&self) -> &[Amount] {
        &self.requests
    }

    /// Its limits, sorted by name.
    pub fn limits(&self) -> &[Amount] {
        &self.limits
    }
}

record! {
    /// A port that a pod holds on its node.
    #[derive(PartialEq)]
    pub struct HostPort;

    pub struct HostPortData {
        pub ip: String,
        pub protocol: String,
        pub port: i32,
    }
}

accessors!(HostPort {
    /// The address, `0.0.0.0` unless the pod names one.
    ip: &str,
    /// `TCP`, `UDP` or `SCTP`.
    protocol: &str,
    /// The port on the host.
    port: i32,
});

record! {
    /// A PersistentVolumeClaim that a pod mounts.
    #[derive(PartialEq)]
    pub struct Claim;

    pub struct ClaimData {
        pub name: String,
        pub is_ephemeral: bool,
    }
}

accessors!(Claim {
    /// The claim's name, in the pod's namespace.
    name: &str,
    /// Whether it stands for a generic ephemeral volume, which the pod must own.
    is_ephemeral: bool,
});

record! {
    /// A disk that a pod names directly, through an in-tree volume source.
    pub struct Disk;

    pub struct DiskData {
        pub source: String,
        pub id: String,
        pub is_read_only: bool,
    }
}

accessors!(Disk {
    /// The volume source's field name, such as `gcePersistentDisk`.
    source: &str,
    /// Identifies the disk within its source. An RBD image appears once per monitor.
    id: &str,
    /// Whether it is mounted read-only.
    is_read_only: bool,
});

record! {
    /// A pod's controller.
    pub struct Owner;

    pub struct OwnerData {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub uid: String,
    }
}

accessors!(Owner {
    /// The controller's `apiVersion`.
    api_version: &str,
    /// The controller's kind.
    kind: &str,
    /// The controller's name.
    name: &str,
    /// The controller's UID.
    uid: &str,
});

byte_enum! {
    /// A pod's quality-of-service class.
    Qos { BestEffort, Burstable, Guaranteed }
}

byte_enum! {
    /// A pod's `status.phase`.
    Phase { Pending, Running, Succeeded, Failed, Unknown }
}

impl Phase {
    /// Whether the pod has succeeded or failed.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}
