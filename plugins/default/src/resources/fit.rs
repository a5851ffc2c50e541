//! NodeResourcesFit.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use berth_sdk::{Code, Cycle, Events, Node, Nodes, Plugin, Reason, Reuse, Signature, Status, plugin};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::resource::amount;
use super::strategy::{Requests, Strategy, StrategyArgs};
use crate::args::{check_qualified_name, nullable};

/// What can run short on any node. A set of these is a number with one bit for each.
const SHORTAGES: [&str; 4] =
    ["Too many pods", "Insufficient cpu", "Insufficient memory", "Insufficient ephemeral-storage"];

/// Rejects the nodes that lack room for the pod, and scores the others by how full they would be.
pub struct NodeResourcesFit {
    ignored_resources: Vec<String>,
    ignored_groups: Vec<String>,
    strategy: Strategy,
    /// The reason for each set of [`SHORTAGES`].
    reasons: [Reason; 16],
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    #[serde(deserialize_with = "nullable")]
    ignored_resources: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    ignored_resource_groups: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    scoring_strategy: StrategyArgs,
}

/// What the pod needs of a node.
struct Needs {
    /// CPU, memory and ephemeral storage.
    standard: [i64; 3],
    scalars: Vec<(String, i64)>,
    /// The scalars that a node can provide with devices, if it has none of its own.
    backed_by_devices: Vec<String>,
    /// The reasons formatted so far, by a set of shortages with a further bit for each scalar.
    reasons: RefCell<FxHashMap<u64, Reason>>,
}

/// Filled on first use, since a profile may leave PreFilter or PreScore out.
#[derive(Clone, Default)]
pub struct State {
    needs: OnceCell<Rc<Needs>>,
    requests: OnceCell<Requests>,
}

fn describe<'a>(shortages: usize, scalars: impl Iterator<Item = &'a str>) -> Reason {
    let standard = SHORTAGES.iter().enumerate().filter(|(bit, _)| shortages >> bit & 1 == 1);
    let lines = standard.map(|(_, text)| text.to_string()).chain(scalars.map(|name| format!("Insufficient {name}")));
    Vec::from_iter(lines).join("\n").into()
}

/// Evicting pods cannot help a pod that is larger than the whole node.
#[inline]
fn rejection(is_too_large: bool, reason: Reason) -> Status {
    Status::new(if is_too_large { Code::UnschedulableAndUnresolvable } else { Code::Unschedulable }, reason)
}

impl Needs {
    /// The set of standard shortages, and whether one would remain on the empty node.
    #[inline]
    fn shortages(&self, node: Node) -> (usize, bool) {
        let (has, used) = (node.allocatable(), node.requested());
        let (mut shortages, mut is_too_large) = (usize::from(used.pods >= has.pods), false);
        let mut check = |bit: usize, need: i64, has: i64, used: i64| {
            // Testing this first spares most pods the second cache line of each node.
            if need > 0 && need > has.saturating_sub(used) {
                shortages |= 1 << bit;
                is_too_large |= need > has;
            }
        };
        let [cpu, memory, storage] = self.standard;
        check(1, cpu, has.cpu_millis, used.cpu_millis);
        check(2, memory, has.memory, used.memory);
        check(3, storage, has.ephemeral_storage, used.ephemeral_storage);
        (shortages, is_too_large)
    }

    #[inline(never)]
    fn filter_with_scalars(&self, node: Node) -> Status {
        let (shortages, mut is_too_large) = self.shortages(node);
        let (has, used) = (node.allocatable().scalars(), node.requested().scalars());
        let lacking = self.scalars.iter().enumerate().filter_map(|(at, (name, need))| {
            let has = amount(has, name).unwrap_or(0);
            let is_left_to_devices = has == 0 && self.backed_by_devices.contains(name);
            let is_lacking = !is_left_to_devices && *need > has.saturating_sub(amount(used, name).unwrap_or(0));
            is_lacking.then_some((at, name.as_str(), *need > has))
        });
        // `None` once a scalar is beyond the bits of a number.
        let mut set = Some(shortages as u64);
        for (at, _, exceeds_node) in lacking.clone() {
            set = set.zip(1_u64.checked_shl((SHORTAGES.len() + at) as u32)).map(|(set, bit)| set | bit);
            is_too_large |= exceeds_node;
        }
        let reason = || describe(shortages, lacking.map(|(_, name, _)| name));
        match set {
            Some(0) => Status::SUCCESS,
            Some(set) => rejection(is_too_large, self.reasons.borrow_mut().entry(set).or_insert_with(reason).clone()),
            None => rejection(is_too_large, reason()),
        }
    }
}

impl NodeResourcesFit {
    /// Only an extended resource can be ignored.
    fn ignores(&self, name: &str) -> bool {
        let Some((group, _)) = name.split_once('/') else { return false };
        let is_extended = !name.contains("kubernetes.io/") && !name.starts_with("requests.");
        is_extended
            && (self.ignored_resources.iter().any(|it| it == name) || self.ignored_groups.iter().any(|it| it == group))
    }

    fn needs(&self, cycle: &Cycle) -> Rc<Needs> {
        let requests = cycle.pod().requests();
        let scalars = requests.scalars().iter().filter(|each| each.value() != 0 && !self.ignores(each.name()));
        Rc::new(Needs {
            standard: [requests.cpu_millis, requests.memory, requests.ephemeral_storage],
            scalars: scalars.map(|each| (each.name().into(), each.value())).collect(),
            backed_by_devices: cycle.device_requests().filter_map(|it| Some(it.extended_resource()?.into())).collect(),
            reasons: RefCell::default(),
        })
    }
}

#[plugin(library)]
impl Plugin for NodeResourcesFit {
    type Config = Args;
    type State = State;
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_ALLOCATABLE).union(Events::POD_REMOVED);

    fn new(args: Args) -> Result<Self, String> {
        for (at, name) in args.ignored_resources.iter().enumerate() {
            check_qualified_name(format_args!("ignoredResources[{at}]"), name)?;
        }
        for (at, group) in args.ignored_resource_groups.iter().enumerate() {
            if group.contains('/') {
                return Err(format!("ignoredResourceGroups[{at}]: a group cannot contain '/', as {group:?} does"));
            }
            check_qualified_name(format_args!("ignoredResourceGroups[{at}]"), group)?;
        }
        Ok(Self {
            ignored_resources: args.ignored_resources,
            ignored_groups: args.ignored_resource_groups,
            strategy: Strategy::new(args.scoring_strategy)?,
            reasons: std::array::from_fn(|shortages| describe(shortages, std::iter::empty())),
        })
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        state.needs = self.needs(cycle).into();
        Status::SUCCESS
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let needs = state.needs.get_or_init(|| self.needs(cycle));
        if !needs.scalars.is_empty() {
            return needs.filter_with_scalars(node);
        }
        match needs.shortages(node) {
            (0, _) => Status::SUCCESS,
            (shortages, is_too_large) => rejection(is_too_large, self.reasons[shortages].clone()),
        }
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        let needs = state.needs.get_or_init(|| self.needs(cycle));
        signature.add((needs.standard, &needs.scalars, &needs.backed_by_devices));
        signature.add(state.requests.get_or_init(|| self.strategy.requests(cycle)));
        Reuse::PerNode
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, _: Nodes) -> Status {
        state.requests.get_or_init(|| self.strategy.requests(cycle));
        Status::SUCCESS
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        Ok(self.strategy.score(state.requests.get_or_init(|| self.strategy.requests(cycle)), node))
    }
}
