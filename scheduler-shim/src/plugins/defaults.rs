//! The default plugins, by name.

use anyhow::{anyhow, bail};
use berth_abi::declaration::Declaration;
use berth_abi::{ABI_VERSION, Events, Hook, Hooks};
use berth_sdk::Plugin;
use berth_sdk::runner::{Dispatch, Runner};

use crate::framework::{BUDGETS, PreemptionArgs};

/// The one default plugin that is not on the SDK, because it runs the others.
pub const PREEMPTION: &str = "DefaultPreemption";

type Native = (Declaration, Box<dyn Dispatch>);

fn native<P: Plugin>(args: &str) -> anyhow::Result<Native> {
    let reads = P::READS.iter().map(|kind| (*kind).into()).collect();
    let runner = Runner::<P>::new(args.as_bytes()).map_err(|error| anyhow!(error))?;
    Ok((Declaration { abi: ABI_VERSION, hooks: P::HOOKS, events: P::EVENTS, reads }, Box::new(runner)))
}

pub fn make(name: &str, args: &str) -> anyhow::Result<Native> {
    macro_rules! by_name {
        ($($plugin:ident)*) => {
            match name {
                $(stringify!($plugin) => native::<berth_default_plugins::$plugin>(args),)*
                _ => bail!("there is no such default plugin"),
            }
        };
    }
    by_name! {
        SchedulingGates PrioritySort NodeUnschedulable NodeName TaintToleration NodeAffinity NodePorts NodeResourcesFit
        VolumeRestrictions NodeVolumeLimits VolumeBinding VolumeZone PodTopologySpread InterPodAffinity DynamicResources
        NodeResourcesBalancedAllocation ImageLocality DefaultBinder
    }
}

/// Has the plugin check its args, and gives what it implements.
pub fn check(name: &str, args: &str) -> anyhow::Result<Declaration> {
    if name != PREEMPTION {
        return Ok(make(name, args)?.0);
    }
    PreemptionArgs::parse(args)?;
    let hooks = Hooks::NONE.with(Hook::PostFilter);
    Ok(Declaration { abi: ABI_VERSION, hooks, events: Events::POD_REMOVED, reads: vec![BUDGETS.into()] })
}
