//! kube-scheduler 1.34's default plugins and NodeDeclaredFeatures, under their names, on nothing but the public SDK.
//!
//! Each plugin's config is its kube-scheduler args without `apiVersion` and `kind`. Work is done
//! once per pod, or once per [node generation](berth_sdk::Cluster::node_generation), so that the
//! per-node hooks only look numbers up.

mod args;
mod arithmetic;
mod counts;
mod declared_features;
mod domains;
mod emptied_nodes;
mod grouping;
mod image_locality;
mod inter_pod_affinity;
mod node_affinity;
mod node_ports;
mod per_generation;
mod resources;
mod selected_pods;
mod shape;
mod simple;
mod sparse;
mod spread;
mod taint_toleration;
mod volumes;

pub use declared_features::NodeDeclaredFeatures;
pub use emptied_nodes::{EMPTYING, EmptyNodesLast, belongs_to_its_node};
pub use image_locality::ImageLocality;
pub use inter_pod_affinity::InterPodAffinity;
pub use node_affinity::NodeAffinity;
pub use node_ports::NodePorts;
pub use resources::{NodeResourcesBalancedAllocation, NodeResourcesFit};
pub use simple::{DefaultBinder, NodeName, NodeUnschedulable, PrioritySort, SchedulingGates};
pub use spread::PodTopologySpread;
pub use taint_toleration::TaintToleration;
pub use volumes::{NodeVolumeLimits, VolumeBinding, VolumeRestrictions, VolumeZone};
