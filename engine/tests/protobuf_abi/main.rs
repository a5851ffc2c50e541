//! Guests of kube-scheduler-wasm-extension's ABI, in both tiers.

mod containment;
mod cycles;
mod hooks;
mod imports;
mod loading;
mod rig;
