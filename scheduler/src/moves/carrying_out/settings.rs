//! What the profiles that enable `Rebalancing` say.

use std::collections::BTreeSet;

use crate::configuration::Configuration;
use crate::plan::{Limits, Request, Workload};
use crate::rebalancing_args::RebalancingArgs;

pub(super) struct Settings {
    args: RebalancingArgs,
    schedulers: Vec<String>,
}

impl Settings {
    /// `None` if no pod is to be moved.
    pub fn of(configuration: &Configuration) -> Option<Self> {
        let profiles = || configuration.profiles.iter().filter(|profile| profile.rebalancing().is_some());
        let args = profiles().next()?.rebalancing().filter(|args| args.has_goal())?.clone();
        Some(Self { args, schedulers: profiles().map(|profile| profile.name().into()).collect() })
    }

    pub fn args(&self) -> &RebalancingArgs {
        &self.args
    }

    pub fn request(&self, resting: BTreeSet<Workload>, passed_over: BTreeSet<String>) -> Request {
        let args = &self.args;
        let limits = Limits {
            headroom_percent: args.headroom_percent,
            nodes: args.nodes().ok().flatten(),
            namespaces: args.namespaces.clone(),
            schedulers: self.schedulers.clone(),
            moves_jobs: args.move_jobs,
            least_age: i64::from(args.settle_seconds) * 1000,
            resting,
            passed_over,
            ..Limits::default()
        };
        Request { makes_room: args.make_room, consolidates: args.consolidate, limits }
    }
}
