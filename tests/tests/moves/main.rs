//! `Rebalancing` on a real control plane, with the real controllers. The tests play only the kubelets.

mod fragmented;
mod holds;
mod lone_replicas;
mod site;
mod stopping;
