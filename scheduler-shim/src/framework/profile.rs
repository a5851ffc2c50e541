//! A profile: its plugins, and who runs at each hook.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::ensure;
use berth_abi::declaration::Declaration;
use berth_abi::{Hook, StoreId};
use berth_sdk::runner::Dispatch;
use prometheus_client::metrics::counter::Counter;

use super::health::Health;
use super::{Framework, PreemptionArgs};
use crate::config::{OnFailure, ProfileConfig};
use crate::plugins::{Code, Guest, LoadedPlugin, defaults};
use berth_scheduler::metrics::{self, Text};

pub(super) const HOOKS: usize = Hook::ALL.len();

pub enum Body {
    Native(RefCell<Box<dyn Dispatch>>),
    Guest(Arc<Guest>),
    Preemption(PreemptionArgs),
}

pub struct Plugin {
    pub name: Rc<str>,
    pub label: Text,
    pub declaration: Declaration,
    pub(super) body: Body,
    pub(super) store: Rc<StoreId>,
    pub(super) health: RefCell<Health>,
    pub(super) evaluations: [Option<Counter>; HOOKS],
}

impl Plugin {
    pub fn guest(&self) -> Option<&Guest> {
        if let Body::Guest(guest) = &self.body { Some(guest) } else { None }
    }

    pub fn is_backed_off(&self, now: i64) -> bool {
        self.health.borrow().excuse(Hook::Filter, now).is_some()
    }

    pub(super) fn ignores_failure(&self) -> bool {
        self.guest().is_some_and(|guest| guest.on_failure == OnFailure::Ignore)
    }
}

/// For each hook, the plugins that run there, by index, and their weights.
type Points = [Vec<(usize, i64)>; HOOKS];

pub struct Profile {
    pub name: Rc<str>,
    pub label: Text,
    pub plugins: Vec<Plugin>,
    pub(super) percentage_of_nodes_to_score: Option<u32>,
    /// Where the next sample of nodes begins.
    pub(super) next_start: Cell<usize>,
    points: Points,
}

pub fn points(config: &ProfileConfig, plugins: &[LoadedPlugin]) -> anyhow::Result<Points> {
    let mut points = Points::default();
    for &hook in Hook::ALL.iter().filter(|hook| **hook > Hook::Release) {
        points[hook as usize] = config.enabled_at(hook, |index| plugins[index].declaration.hooks.contains(hook))?;
    }
    // kube-scheduler has users disable these two by hand, which `--plugin` could not do.
    let sorters = &mut points[Hook::QueueSort as usize];
    if sorters.len() > 1 {
        sorters.retain(|(index, _)| plugins[*index].name != "PrioritySort");
    }
    let names: Vec<_> = sorters.iter().map(|(index, _)| plugins[*index].name.as_str()).collect();
    ensure!(names.len() <= 1, "only one plugin can order the queue; disable {} under queueSort", names.join(" or "));
    let binders = &mut points[Hook::Bind as usize];
    binders.sort_by_key(|(index, _)| plugins[*index].name == "DefaultBinder");
    Ok(points)
}

impl Profile {
    /// With `guests_only`, the default plugins never run.
    pub fn new(
        framework: &mut Framework,
        config: &ProfileConfig,
        loaded: &[LoadedPlugin],
        guests_only: bool,
    ) -> anyhow::Result<Self> {
        let mut points = points(config, loaded)?;
        for point in &mut points {
            point.retain(|(index, _)| !guests_only || matches!(loaded[*index].code, Code::Guest(_)));
        }
        let (profile, mut plugins) = (metrics::label(&config.scheduler_name), Vec::new());
        for LoadedPlugin { name, declaration, code } in loaded {
            let body = match code {
                Code::Guest(guest) => Body::Guest(guest.clone()),
                Code::Default(args) if name == defaults::PREEMPTION => Body::Preemption(PreemptionArgs::parse(args)?),
                Code::Default(args) => Body::Native(defaults::make(name, args)?.1.into()),
            };
            let (label, mut evaluations) = (metrics::label(name), <[_; HOOKS]>::default());
            for hook in [Hook::PreFilter, Hook::Filter, Hook::PreScore, Hook::Score] {
                let labels =
                    [("plugin", label.clone()), ("extension_point", hook.name().into()), ("profile", profile.clone())];
                let counter = || framework.metrics.plugin_evaluations.get_or_create(&labels).clone();
                evaluations[hook as usize] = declaration.hooks.contains(hook).then(counter);
            }
            // A store takes a segment, so default plugins that never write share an empty one.
            let writes = matches!(body, Body::Guest(_)) || declaration.hooks.contains(Hook::Reserve);
            let store = if writes { framework.open_store(name) } else { Rc::default() };
            let (name, declaration, health) = (name.as_str().into(), declaration.clone(), RefCell::default());
            plugins.push(Plugin { name, label, declaration, body, store, health, evaluations });
        }
        Ok(Self {
            name: config.scheduler_name.as_str().into(),
            label: profile,
            percentage_of_nodes_to_score: config.percentage_of_nodes_to_score,
            next_start: Cell::new(0),
            plugins,
            points,
        })
    }

    /// Who runs at a hook, in order, with their weights.
    pub fn at(&self, hook: Hook) -> &[(usize, i64)] {
        &self.points[hook as usize]
    }

    /// The lowest and the highest total that a node can score. A weight may be negative.
    pub fn score_range(&self) -> (i64, i64) {
        let extremes = self.at(Hook::Score).iter().map(|(_, weight)| weight * 100);
        (extremes.clone().map(|score| score.min(0)).sum(), extremes.map(|score| score.max(0)).sum())
    }

    pub fn runs(&self, hook: Hook, plugin: usize) -> bool {
        self.at(hook).iter().any(|(index, _)| *index == plugin)
    }

    /// Whether a WebAssembly plugin runs at any of these hooks.
    pub fn has_guest_at(&self, hooks: &[Hook]) -> bool {
        hooks.iter().flat_map(|hook| self.at(*hook)).any(|(index, _)| self.plugins[*index].guest().is_some())
    }
}
