//! The rules by which two pods collide: those that a kubelet enforces, and required anti-affinity.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Context;
use berth_abi::{Hook, NodeId, PodId};

use crate::configuration::{Enabled, ProfileSpec};
use crate::default_plugins::DefaultPlugin;
use crate::framework::dry_run::check_with;
use crate::framework::pre_filter::run_pre_filter;
use crate::framework::{self, Cycle, Environment, Profile};

/// In the metrics. No `schedulerName` can be this.
const PROFILE_NAME: &str = "(guard)";

/// Each rule is the default plugin of that name, with its default args whatever the config says.
const RULES: [&str; 5] =
    ["NodeResourcesFit", "NodePorts", "NodeVolumeLimits", "VolumeRestrictions", "InterPodAffinity"];

/// One profile for each rule, so that a node's first objection does not hide its others.
pub(crate) fn profile_specs() -> anyhow::Result<Vec<ProfileSpec>> {
    let mut specs = Vec::new();
    for rule in RULES {
        let plugin = DefaultPlugin::named(rule).context(rule)?.spec("{}")?;
        let hooks = plugin.declaration.hooks;
        let enabled_at =
            |hook: Hook| Ok(Vec::from_iter(hooks.contains(hook).then_some(Enabled { plugin: 0, weight: 1 })));
        specs.push(ProfileSpec::new(PROFILE_NAME, None, &[plugin], enabled_at)?);
    }
    Ok(specs)
}

/// Why a pod does not fit a node.
pub(super) type Objections = BTreeSet<String>;

/// The node, and how it is to differ from what the cache has.
#[derive(Clone, Copy)]
pub(super) struct NodeView<'a> {
    pub node: NodeId,
    pub added: &'a [PodId],
    pub removed: &'a [PodId],
}

/// A rule that cannot be judged has no objection.
pub(super) fn objections(pod: PodId, view: NodeView, env: &mut Environment) -> Objections {
    let mut objections = Objections::default();
    for position in 0..RULES.len() {
        let Some(profile) = env.profiles.guard().get(position).map(Rc::<Profile>::clone) else { break };
        let mut cycle = Cycle::new(env.ids.next_cycle(), profile, pod, None, env.now());
        let rejection = framework::run(&mut cycle, env, |framework| {
            let is_judgeable = run_pre_filter(framework).ok()?.allows_all() && !framework.skips_filter(0);
            is_judgeable.then(|| check_with(framework, view.node, view.added, view.removed).ok()?)?
        });
        framework::end_cycle(cycle, env);
        if let Some(status) = rejection {
            objections.extend(status.reason.lines().map(String::from));
        }
    }
    objections
}
