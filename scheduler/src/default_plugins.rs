//! The one list of the default plugins.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::anyhow;
use berth_abi::Hook::{Bind, Filter, PostFilter, PreBind, PreEnqueue, PreFilter, PreScore, QueueSort, Reserve, Score};
use berth_abi::declaration::Declaration;
use berth_abi::frame::{Call, Reply};
use berth_abi::{ABI_VERSION, Events, Hook, Hooks};
use berth_default_plugins as plugins;
use berth_sdk::runner::{Dispatch, Runner};
use berth_snapshot::Snapshot;

use crate::configuration::{BUDGETS, DynamicResourcesArgs, Implementation, PluginSpec, PreemptionArgs};
use crate::ingest::{Form, Keep};
use crate::plugin::{Cause, Fault, Plugin};
use crate::rebalancing_args::RebalancingArgs;

pub struct DefaultPlugin {
    pub name: &'static str,
    pub weight: i32,
    /// The extension points of kube-scheduler's plugin. Berth's may do the same work in fewer hooks.
    pub extension_points: &'static [Hook],
    make_spec: fn(name: &str, args: &str) -> anyhow::Result<PluginSpec>,
}

/// kube-scheduler 1.34's default plugins, in its order, and one that later releases add.
pub const DEFAULT_PLUGINS: &[DefaultPlugin] = &[
    on_sdk::<plugins::SchedulingGates>("SchedulingGates", 0, &[PreEnqueue]),
    on_sdk::<plugins::PrioritySort>("PrioritySort", 0, &[QueueSort]),
    on_sdk::<plugins::NodeUnschedulable>("NodeUnschedulable", 0, &[Filter]),
    on_sdk::<plugins::NodeName>("NodeName", 0, &[Filter]),
    on_sdk::<plugins::TaintToleration>("TaintToleration", 3, &[Filter, PreScore, Score]),
    on_sdk::<plugins::NodeAffinity>("NodeAffinity", 2, FILTER_AND_SCORE),
    on_sdk::<plugins::NodePorts>("NodePorts", 0, &[PreFilter, Filter]),
    on_sdk::<plugins::NodeResourcesFit>("NodeResourcesFit", 1, FILTER_AND_SCORE),
    on_sdk::<plugins::VolumeRestrictions>("VolumeRestrictions", 0, &[PreFilter, Filter]),
    on_sdk::<plugins::NodeVolumeLimits>("NodeVolumeLimits", 0, &[PreFilter, Filter]),
    on_sdk::<plugins::VolumeBinding>("VolumeBinding", 0, &[PreFilter, Filter, PreScore, Score, Reserve, PreBind]),
    on_sdk::<plugins::VolumeZone>("VolumeZone", 0, &[PreFilter, Filter]),
    DefaultPlugin { name: "PodTopologySpread", weight: 2, extension_points: FILTER_AND_SCORE, make_spec: spread_spec },
    on_sdk::<plugins::InterPodAffinity>("InterPodAffinity", 2, FILTER_AND_SCORE),
    DefaultPlugin { name: "DynamicResources", weight: 2, extension_points: DEVICE_POINTS, make_spec: devices_spec },
    DefaultPlugin {
        name: "DefaultPreemption",
        weight: 0,
        extension_points: &[PreEnqueue, PostFilter],
        make_spec: preemption_spec,
    },
    on_sdk::<plugins::NodeResourcesBalancedAllocation>("NodeResourcesBalancedAllocation", 1, &[PreScore, Score]),
    on_sdk::<plugins::ImageLocality>("ImageLocality", 1, &[Score]),
    on_sdk::<plugins::DefaultBinder>("DefaultBinder", 0, &[Bind]),
    on_sdk::<plugins::NodeDeclaredFeatures>("NodeDeclaredFeatures", 0, &[PreFilter, Filter]),
];

/// Built in, and off unless a profile enables it. The weight outweighs every other score.
const REBALANCING: DefaultPlugin =
    DefaultPlugin { name: "Rebalancing", weight: 1000, extension_points: &[Score], make_spec: rebalancing_spec };

const FILTER_AND_SCORE: &[Hook] = &[PreFilter, Filter, PreScore, Score];
const DEVICE_POINTS: &[Hook] = &[PreEnqueue, PreFilter, Filter, PostFilter, Score, Reserve, PreBind];

impl DefaultPlugin {
    pub fn named(name: &str) -> Option<&'static Self> {
        DEFAULT_PLUGINS.iter().chain([&REBALANCING]).find(|plugin| plugin.name == name)
    }

    /// The weight of a plugin that a config enables without giving one.
    pub fn implied_weight(name: &str) -> i32 {
        if name == REBALANCING.name { REBALANCING.weight } else { 1 }
    }

    /// Fails if the plugin refuses its args, which are a JSON object.
    pub fn spec(&self, args: &str) -> anyhow::Result<PluginSpec> {
        (self.make_spec)(self.name, args)
    }
}

const fn on_sdk<P: berth_sdk::Plugin>(
    name: &'static str,
    weight: i32,
    extension_points: &'static [Hook],
) -> DefaultPlugin {
    DefaultPlugin { name, weight, extension_points, make_spec: native_spec::<P> }
}

/// A plugin on the SDK, linked into the scheduler.
pub(crate) fn native_spec<P: berth_sdk::Plugin>(name: &str, args: &str) -> anyhow::Result<PluginSpec> {
    let args = args.to_owned();
    let factory = move || -> anyhow::Result<Box<dyn Plugin>> {
        let runner = Runner::<P>::new(args.as_bytes()).map_err(|error| anyhow!(error))?;
        Ok(Box::new(Native(runner)))
    };
    factory()?;
    let reads = P::READS.iter().chain(P::OPTIONAL_READS).map(|kind| (*kind).into()).collect();
    Ok(PluginSpec {
        name: name.into(),
        declaration: Declaration {
            abi: ABI_VERSION,
            hooks: P::HOOKS,
            events: P::EVENTS,
            reads,
            omits_pod_document: true,
            reads_devices: P::READS_DEVICES,
            optional_reads: P::OPTIONAL_READS.iter().map(|kind| (*kind).into()).collect(),
            evicts_any_priority: P::EVICTS_ANY_PRIORITY,
            counts_pods: false,
            writes: Vec::new(),
        },
        form: Form { document: Keep::Whole, protobuf: false },
        sandbox: None,
        implementation: Implementation::Plugin(Arc::new(factory)),
    })
}

fn spread_spec(name: &str, args: &str) -> anyhow::Result<PluginSpec> {
    let mut spec = native_spec::<plugins::PodTopologySpread>(name, args)?;
    spec.form.document = Keep::Selector;
    Ok(spec)
}

fn rebalancing_spec(name: &str, args: &str) -> anyhow::Result<PluginSpec> {
    let args = RebalancingArgs::parse(args)?;
    let mut spec = native_spec::<plugins::EmptyNodesLast>(name, "{}")?;
    if !args.consolidate || args.dry_run {
        spec.declaration.hooks = Hooks::NONE;
    }
    if let Implementation::Plugin(factory) = spec.implementation {
        spec.implementation = Implementation::Rebalancing(Arc::new(args), factory);
    }
    Ok(spec)
}

fn preemption_spec(name: &str, args: &str) -> anyhow::Result<PluginSpec> {
    let declaration = Declaration {
        abi: ABI_VERSION,
        hooks: Hooks::NONE.with(PostFilter),
        events: Events::POD_REMOVED,
        reads: vec![BUDGETS.into()],
        omits_pod_document: true,
        ..Declaration::default()
    };
    Ok(PluginSpec {
        name: name.into(),
        declaration,
        form: Form { document: Keep::Whole, protobuf: false },
        sandbox: None,
        implementation: Implementation::DefaultPreemption(PreemptionArgs::parse(args)?),
    })
}

/// DynamicResources declares no kinds, because only the pods with claims depend on the kinds that it reads.
fn devices_spec(name: &str, args: &str) -> anyhow::Result<PluginSpec> {
    let declaration = Declaration {
        abi: ABI_VERSION,
        hooks: DEVICE_POINTS.iter().copied().fold(Hooks::NONE.with(Hook::Sign).with(Hook::NodeGroup), Hooks::with),
        // Freed devices count as a removed pod.
        events: Events::NODE_ADDED
            | Events::NODE_LABELS
            | Events::NODE_ALLOCATABLE
            | Events::NODE_STATUS
            | Events::POD_REMOVED,
        omits_pod_document: true,
        reads_devices: true,
        ..Declaration::default()
    };
    Ok(PluginSpec {
        name: name.into(),
        declaration,
        form: Form::default(),
        sandbox: None,
        implementation: Implementation::DynamicResources(DynamicResourcesArgs::parse(args)?),
    })
}

struct Native<P: berth_sdk::Plugin>(Runner<P>);

impl<P: berth_sdk::Plugin> Plugin for Native<P> {
    fn call(&mut self, _cycle: u64, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault> {
        let run = || self.0.call(snapshot.cluster(), call, &mut reply.results, &mut reply.output);
        let (status, values) =
            catch_unwind(AssertUnwindSafe(run)).map_err(|_| Fault::new(Cause::Trap, "it panicked"))?;
        reply.status = status;
        reply.values = values;
        Ok(())
    }
}
