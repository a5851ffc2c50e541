//! Sign: asking plugins what their answers for the pod depend on.

use berth_abi::frame::{self, Mark, Tag};
use berth_abi::{Code, Hook, Reuse};

use super::marks::Marks;
use crate::configuration::{Enabled, PluginIndex};
use crate::framework::pre_filter::run_pre_filter;
use crate::framework::{Framework, Status};

/// More marks than this from one plugin cost more than they save.
const MAX_MARKS: usize = 64;

/// The signatures that a cycle has collected so far.
pub(super) struct Signatures {
    /// By plugin; `None` for a plugin that has not been asked.
    promises: Vec<Option<Reuse>>,
    /// Equal for two cycles if the same plugins have promised the same for the same signatures.
    key: Vec<u8>,
    marks: Vec<Marks>,
}

impl Signatures {
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub fn take_marks(&mut self) -> Vec<Marks> {
        std::mem::take(&mut self.marks)
    }

    pub fn filters_per_node(&self, plugin: PluginIndex) -> bool {
        matches!(self.promises[plugin], Some(Reuse::PerNode | Reuse::ScorePerGroup))
    }

    pub fn scores_per_node(&self, plugin: PluginIndex) -> bool {
        matches!(self.promises[plugin], Some(Reuse::PerNode | Reuse::ScoreOnly))
    }

    /// Whether the plugin's verdict on one node tells nothing of other nodes or cycles.
    pub fn filters_anew(&self, plugin: PluginIndex) -> bool {
        self.promises[plugin] == Some(Reuse::ScoreOnly)
    }

    /// The plugins that answer anything per node group.
    pub fn grouping_plugins(&self) -> impl Iterator<Item = PluginIndex> {
        let is_grouping =
            |plugin: &usize| matches!(self.promises[*plugin], Some(Reuse::ScorePerGroup | Reuse::PerGroup));
        (0..self.promises.len()).filter(is_grouping)
    }

    fn add_to_key(&mut self, plugin: PluginIndex, reuse: Reuse, skips_filter: bool, signature: &[u8]) {
        self.key.extend((plugin as u32).to_le_bytes());
        self.key.extend([reuse as u8, u8::from(skips_filter)]);
        self.key.extend((signature.len() as u32).to_le_bytes());
        self.key.extend_from_slice(signature);
    }
}

/// The first filters of a profile, as far as they all answer per node.
pub(super) struct LeadingFilters<'a> {
    pub filters: &'a [Enabled],
    pub others: &'a [Enabled],
    /// Made of these filters' signatures, and of the pod's priority, which preemption's answers depend on.
    pub key: Vec<u8>,
}

pub(super) fn begin_signatures(framework: &Framework) -> Signatures {
    let mut key = Vec::with_capacity(512);
    key.extend(framework.pod().priority().to_le_bytes());
    let domain = framework.cycle().scope().map(|scope| &scope.domain).filter(|domain| domain.nodes.is_some());
    key.extend(domain.map_or(0, |domain| domain.id).to_le_bytes());
    Signatures { promises: vec![None; framework.profile().plugins().len()], key, marks: Vec::new() }
}

pub(super) fn sign_leading_filters<'a>(
    framework: &mut Framework<'a>,
    signatures: &mut Signatures,
) -> Result<LeadingFilters<'a>, Status> {
    let all = framework.profile().at(Hook::Filter);
    let mut count = 0;
    let mut key_len = signatures.key.len();
    for enabled in all {
        if !framework.skips_filter(enabled.plugin) {
            sign(framework, enabled.plugin, signatures)?;
            if !signatures.filters_per_node(enabled.plugin) {
                break;
            }
        }
        count += 1;
        key_len = signatures.key.len();
    }
    let (filters, others) = all.split_at(count);
    Ok(LeadingFilters { filters, others, key: signatures.key[..key_len].to_vec() })
}

/// Runs PreFilter, and gives what is equal for the pods that get the same verdict on every node. `None` unless every
/// filter promises that.
pub(crate) fn filter_signature(framework: &mut Framework) -> Result<Option<Vec<u8>>, Status> {
    let is_refused = framework.env().refusals.has_refused_binding(framework.cycle().pod());
    if !run_pre_filter(framework)?.allows_all() || is_refused {
        return Ok(None);
    }
    let mut signatures = begin_signatures(framework);
    let leading = sign_leading_filters(framework, &mut signatures)?;
    Ok(leading.others.is_empty().then_some(leading.key))
}

/// Tells whether every plugin that filters or scores this pod has promised something.
pub(super) fn sign_all(framework: &mut Framework, signatures: &mut Signatures) -> Result<bool, Status> {
    let filters = framework.profile().at(Hook::Filter).iter();
    let filters: Vec<_> = filters.filter(|enabled| !framework.skips_filter(enabled.plugin)).collect();
    let scorers = framework.profile().at(Hook::PreScore).iter().chain(framework.profile().at(Hook::Score));
    let plugins = filters.into_iter().chain(scorers).map(|enabled| enabled.plugin);
    if !plugins.clone().all(|plugin| framework.profile().plugin(plugin).has_hook(Hook::Sign)) {
        return Ok(false);
    }
    for plugin in plugins {
        if sign(framework, plugin, signatures)? == Reuse::Never {
            return Ok(false);
        }
    }
    Ok(true)
}

fn sign(framework: &mut Framework, plugin: PluginIndex, signatures: &mut Signatures) -> Result<Reuse, Status> {
    if let Some(reuse) = signatures.promises[plugin] {
        return Ok(reuse);
    }
    let has_hook = framework.profile().plugin(plugin).has_hook(Hook::Sign);
    let has_answered = has_hook && framework.call(plugin, Hook::Sign, &[])? == Code::Success;
    let reuse = if has_answered { read_signature(framework, plugin, signatures) } else { Reuse::Never };
    signatures.promises[plugin] = Some(reuse);
    Ok(reuse)
}

fn read_signature(framework: &Framework, plugin: PluginIndex, signatures: &mut Signatures) -> Reuse {
    let reply = framework.reply();
    // A promise of a later release is one that this host cannot use.
    let number = u32::try_from(reply.values[0]).ok();
    let reuse = number.and_then(Reuse::from_number).unwrap_or(Reuse::Never);
    let skips_filter = framework.skips_filter(plugin);
    signatures.add_to_key(plugin, reuse, skips_filter, &[]);
    let mut mark_count = 0;
    for record in frame::records(&reply.output).flatten() {
        match record.tag {
            Some(Tag::Signature) => signatures.add_to_key(plugin, reuse, skips_filter, record.fields[0]),
            Some(Tag::Marks) if mark_count == MAX_MARKS => return Reuse::Never,
            Some(Tag::Marks) => {
                let (encoded, _) = record.fields[0].as_chunks();
                signatures.marks.push(Marks::new(encoded.iter().copied().map(Mark::decode).collect()));
                mark_count += 1;
            }
            _ => {}
        }
    }
    reuse
}
