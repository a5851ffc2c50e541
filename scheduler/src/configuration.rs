//! What a scheduler is told to run. A configuration can be made on one thread and used on another.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use berth_abi::declaration::Declaration;
use berth_abi::{EnabledBy, Hook, Kind};
use berth_objects::BuiltIn;
use itertools::Itertools;
use serde::Deserialize;

use crate::duration::GoDuration;
use crate::ingest::{DeclaredRead, Form, Keep, WatchedKinds, check_plurals};
use crate::plugin::Plugin;
use crate::rebalancing_args::RebalancingArgs;

pub(crate) const HOOKS: usize = Hook::ALL.len();
pub(crate) const BUDGETS: Kind = BuiltIn::PodDisruptionBudget.kind();
/// What decides whether a pod may move, and how.
pub(crate) const READ_BY_PLANS: [Kind; 6] = [
    BUDGETS,
    BuiltIn::ReplicaSet.kind(),
    BuiltIn::Deployment.kind(),
    BuiltIn::StatefulSet.kind(),
    BuiltIn::PersistentVolumeClaim.kind(),
    BuiltIn::PersistentVolume.kind(),
];

#[derive(Clone)]
pub struct Configuration {
    pub profiles: Vec<ProfileSpec>,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    /// Whether a plan of moves will be asked for, even if no profile enables `Rebalancing`.
    pub is_for_plans: bool,
}

impl Configuration {
    /// Fails if a plugin pairs a kind with the wrong plural. Every profile counts, since all share one cache.
    pub fn check_reads(&self) -> anyhow::Result<()> {
        let mut reads = Vec::new();
        for plugin in self.profiles.iter().flat_map(ProfileSpec::plugins) {
            reads.extend(plugin.declaration.reads.iter().map(|kind| DeclaredRead { plugin: &plugin.name, kind }));
        }
        check_plurals(&reads)
    }

    /// Fails if profiles give `Rebalancing` different args, since one plan serves them all.
    pub fn check_rebalancing(&self) -> anyhow::Result<()> {
        let is_agreed = self.profiles.iter().filter_map(ProfileSpec::rebalancing).all_equal();
        ensure!(
            is_agreed,
            "the profiles that enable Rebalancing give it different args under pluginConfig; make them equal"
        );
        Ok(())
    }

    /// Whether plans are made, which needs the JSON of every object.
    pub fn moves_pods(&self) -> bool {
        self.profiles.iter().filter_map(ProfileSpec::rebalancing).any(RebalancingArgs::has_goal)
    }

    /// The kinds that the plugins read, and in which form.
    pub fn watched_kinds(&self) -> WatchedKinds {
        let mut kinds = WatchedKinds::default();
        for plugin in self.profiles.iter().flat_map(ProfileSpec::plugins) {
            for kind in &plugin.declaration.reads {
                let is_expected = !plugin.declaration.optional_reads.contains(kind);
                kinds.add(kind.clone(), Form { document: plugin.form.document, protobuf: false }, is_expected);
            }
            if plugin.declaration.reads_devices {
                for kind in berth_devices::api::KINDS {
                    kinds.add(kind.into(), Form::default(), !berth_devices::api::TAINT_RULES.contains(&kind));
                }
            }
            for kind in [Kind::NODE, Kind::POD] {
                kinds.add(kind.into(), Form { document: Keep::Nothing, protobuf: plugin.form.protobuf }, true);
            }
        }
        if self.is_for_plans || self.moves_pods() {
            for kind in READ_BY_PLANS {
                kinds.add(kind.into(), Form { document: Keep::Whole, protobuf: false }, true);
            }
        }
        kinds
    }

    /// For an extender, which leaves the default plugins to kube-scheduler.
    pub(crate) fn without_default_plugins(mut self) -> Self {
        for profile in &mut self.profiles {
            for enabled in &mut profile.extension_points {
                enabled.retain(|enabled| profile.plugins[enabled.plugin].sandbox.is_some());
            }
            for plugin in profile.plugins.iter_mut().filter(|plugin| plugin.sandbox.is_none()) {
                plugin.declaration.reads_devices = false;
                plugin.declaration.reads.clear();
                if let Implementation::Rebalancing(args, _) = &mut plugin.implementation {
                    *args = Arc::default();
                }
            }
        }
        self
    }
}

/// A plugin's position among its profile's plugins.
pub type PluginIndex = usize;

/// A plugin at an extension point.
#[derive(Clone, Copy, Debug)]
pub struct Enabled {
    pub plugin: PluginIndex,
    /// The weight counts only at Score.
    pub weight: i64,
}

#[derive(Clone)]
pub struct ProfileSpec {
    name: String,
    percentage_of_nodes_to_score: Option<u32>,
    plugins: Vec<PluginSpec>,
    extension_points: [Vec<Enabled>; HOOKS],
}

impl ProfileSpec {
    /// `enabled_at` gives the plugins that the config enables at a hook, in order.
    pub fn new(
        name: &str,
        percentage_of_nodes_to_score: Option<u32>,
        plugins: &[PluginSpec],
        enabled_at: impl Fn(Hook) -> anyhow::Result<Vec<Enabled>>,
    ) -> anyhow::Result<Self> {
        let mut extension_points: [Vec<Enabled>; HOOKS] = Default::default();
        for &hook in Hook::ALL {
            let having = (0..plugins.len()).filter(|plugin| plugins[*plugin].declaration.hooks.contains(hook));
            extension_points[hook as usize] = match hook.spec().enabled_by {
                EnabledBy::Key(_) | EnabledBy::KeyOfOther(_) => enabled_at(hook)?,
                EnabledBy::Declaration => having.map(|plugin| Enabled { plugin, weight: 1 }).collect(),
                EnabledBy::Host | EnabledBy::Reuse => Vec::new(),
            };
        }
        // Plugins that add victims go first, so that the other plugins have a say on those victims.
        extension_points[Hook::ChooseVictims as usize]
            .sort_by_key(|it| !plugins[it.plugin].declaration.evicts_any_priority);
        let name_of = |enabled: &Enabled| plugins[enabled.plugin].name.as_str();

        // kube-scheduler has users disable DefaultBinder and PrioritySort by hand, which `--plugin` could not do.
        extension_points[Hook::Bind as usize].sort_by_key(|binder| name_of(binder) == "DefaultBinder");
        let sorters = &mut extension_points[Hook::QueueSort as usize];
        if sorters.len() > 1 {
            sorters.retain(|sorter| name_of(sorter) != "PrioritySort");
        }
        let names: Vec<_> = sorters.iter().map(name_of).collect();
        ensure!(
            names.len() <= 1,
            "only one plugin can order the queue; disable {} under queueSort",
            names.join(" or ")
        );

        Ok(Self { name: name.into(), percentage_of_nodes_to_score, plugins: plugins.to_vec(), extension_points })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `None` checks every node, and 0 is kube-scheduler's adaptive share.
    pub(crate) fn percentage_of_nodes_to_score(&self) -> Option<u32> {
        self.percentage_of_nodes_to_score
    }

    pub fn plugins(&self) -> &[PluginSpec] {
        &self.plugins
    }

    /// For another implementation of the same plugin.
    pub fn replace_plugin(&mut self, plugin: PluginIndex, spec: PluginSpec) {
        self.plugins[plugin] = spec;
    }

    pub(crate) fn rebalancing(&self) -> Option<&RebalancingArgs> {
        self.plugins.iter().find_map(|plugin| match &plugin.implementation {
            Implementation::Rebalancing(args, _) => Some(&**args),
            _ => None,
        })
    }

    /// The plugins that run at a hook, in order.
    pub fn at(&self, hook: Hook) -> &[Enabled] {
        &self.extension_points[hook as usize]
    }
}

#[derive(Clone)]
pub struct PluginSpec {
    pub name: String,
    pub declaration: Declaration,
    /// The form in which the plugin needs the objects that it reads.
    pub form: Form,
    /// `None` for a default plugin, which is trusted.
    pub sandbox: Option<SandboxPolicy>,
    pub implementation: Implementation,
}

#[derive(Clone, Copy)]
pub struct SandboxPolicy {
    /// For one hook, over all its nodes.
    pub timeout: Duration,
    /// `onFailure: ignore`.
    pub ignores_failure: bool,
}

/// Makes a plugin on the thread that will call it.
pub type PluginFactory = Arc<dyn Fn() -> anyhow::Result<Box<dyn Plugin>> + Send + Sync>;

#[derive(Clone)]
pub enum Implementation {
    Plugin(PluginFactory),
    /// The scheduler does this plugin's work itself, because preemption runs the other plugins.
    DefaultPreemption(PreemptionArgs),
    /// The scheduler does this plugin's work itself, because allocation calls the other plugins.
    DynamicResources(DynamicResourcesArgs),
    /// The scheduler moves the pods itself, and the plugin scores.
    Rebalancing(Arc<RebalancingArgs>, PluginFactory),
}

/// kube-scheduler's `DynamicResourcesArgs`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct DynamicResourcesArgs {
    /// The search is bounded by its work instead, so that equal input gives equal output.
    #[serde(rename = "filterTimeout")]
    _filter_timeout: Option<GoDuration>,
    binding_timeout: Option<GoDuration>,
}

impl DynamicResourcesArgs {
    pub(crate) fn parse(json: &str) -> anyhow::Result<Self> {
        Ok(berth_objects::parse(json)?)
    }

    /// How long devices may take to meet their binding conditions.
    pub(crate) fn binding_timeout(self) -> Duration {
        self.binding_timeout.unwrap_or_default().or_if_zero(Duration::from_secs(600))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PreemptionArgs {
    min_candidate_nodes_percentage: u32,
    min_candidate_nodes_absolute: u32,
}

impl Default for PreemptionArgs {
    fn default() -> Self {
        Self { min_candidate_nodes_percentage: 10, min_candidate_nodes_absolute: 100 }
    }
}

impl PreemptionArgs {
    pub(crate) fn parse(json: &str) -> anyhow::Result<Self> {
        let args: Self = berth_objects::parse(json)?;
        ensure!(args.min_candidate_nodes_percentage <= 100, "minCandidateNodesPercentage is above 100");
        ensure!(
            args.min_candidate_nodes_percentage > 0 || args.min_candidate_nodes_absolute > 0,
            "minCandidateNodesPercentage and minCandidateNodesAbsolute are both 0"
        );
        Ok(args)
    }

    /// How many candidates end the search, when preemption might help on so many nodes.
    pub(crate) fn enough_candidates(self, nodes: usize) -> usize {
        let share = nodes * self.min_candidate_nodes_percentage as usize / 100;
        share.max(self.min_candidate_nodes_absolute as usize)
    }
}

#[cfg(test)]
mod tests {
    use berth_abi::OwnedKind;

    use super::*;
    use crate::default_plugins::DEFAULT_PLUGINS;

    /// One profile for each line, with the default plugins and a plugin that declares the line.
    fn declaring(lines: &[&str]) -> Configuration {
        let mut profiles = Vec::new();
        for (number, line) in lines.iter().enumerate() {
            let mut plugins = Vec::from_iter(DEFAULT_PLUGINS.iter().map(|plugin| plugin.spec("{}").unwrap()));
            let declaration = Declaration::parse(format!("abi 1\nhook Filter\n{line}").as_bytes()).unwrap();
            plugins.push(PluginSpec { name: format!("p{number}"), declaration, ..plugins[0].clone() });
            profiles.push(ProfileSpec::new(&number.to_string(), None, &plugins, |_| Ok(Vec::new())).unwrap());
        }
        Configuration { profiles, initial_backoff: Duration::ZERO, max_backoff: Duration::ZERO, is_for_plans: false }
    }

    fn refusal(lines: &[&str]) -> String {
        declaring(lines).check_reads().unwrap_err().to_string()
    }

    #[test]
    fn a_wrong_plural_of_a_built_in_kind_is_refused_with_the_right_one() {
        for (line, correction) in [
            ("may-read v1 PersistentVolumeClaim pvcs", r#"PersistentVolumeClaim as "persistentvolumeclaims""#),
            ("read v1 PersistentVolumeClaim persistentvolumes", r#"PersistentVolumeClaim as "persistentvolumeclaims""#),
            ("read v1 Node node", r#"Node as "nodes""#),
            ("read v1 ConfigMap cm", r#"ConfigMap as "configmaps""#),
            ("read v1 Pods pods", r#"Pod as "pods""#),
            ("may-read resource.k8s.io/v1beta2 DeviceTaintRule rules", r#"DeviceTaintRule as "devicetaintrules""#),
        ] {
            let message = refusal(&[line]);
            assert!(message.starts_with("plugin p0 declares ") && message.contains(correction), "{message}");
        }
    }

    #[test]
    fn plugins_that_disagree_about_a_custom_kind_are_both_named() {
        for other in ["may-read example.com/v1 Widget wdgets", "read example.com/v1 Gadget widgets"] {
            let message = refusal(&["read example.com/v1 Widget widgets", other]);
            assert!(message.starts_with("plugin p0 declares ") && message.contains("but plugin p1 "), "{message}");
        }
    }

    #[test]
    fn right_declarations_are_accepted() {
        let lines = [
            "read v1 PersistentVolumeClaim persistentvolumeclaims",
            "read example.com/v1 Widget widgets",
            "may-read example.com/v1 Widget widgets",
            "read example.org/v1 Widget things",
            "read longhorn.io/v1beta2 Node nodes",
            "may-read metrics.k8s.io/v1beta1 NodeMetrics nodes",
        ];
        declaring(&lines).check_reads().unwrap();
    }

    #[test]
    fn a_kind_stays_watched_when_a_reload_corrects_its_plural() {
        let misspelt = OwnedKind::from(Kind::new("example.com/v1", "Widget", "wdgets"));
        assert!(declaring(&["read example.com/v1 Widget widgets"]).watched_kinds().get(&misspelt).is_some());
        assert!(declaring(&["read example.com/v1 Gadget gadgets"]).watched_kinds().get(&misspelt).is_none());
    }
}
