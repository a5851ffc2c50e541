//! Finding the best node with the answers that plugins gave for equal pods.
//!
//! ```text
//! changed nodes ─▶ leading filters ─▶ Verdicts ─▶ other answers per node ─▶ Ranking
//!                                        │ some plugin promises nothing         │ the best of each group
//!                                        ▼                                      ▼
//!                        every node that passes: Filter, Score        filters that answer anew
//!                                                                               ▼
//!                                                                     answers per group: Filter, Score
//! ```
//!
//! Either way the result is that of asking every plugin about every node.

use berth_abi::frame::Mark;
use berth_abi::{Code, Hook, NodeId};

use super::found::{Finalists, Found, KnownRejection, NoFit};
use super::marks::Marks;
use super::memo::Memo;
use super::ranking::{Finalist, NodeAnswers, Ranking};
use super::signing::{LeadingFilters, Signatures, begin_signatures, sign_all, sign_leading_filters};
use super::verdicts::Verdicts;
use crate::configuration::Enabled;
use crate::framework::filter::{filter, samples_nodes};
use crate::framework::filter_pass::run_filters;
use crate::framework::pre_filter::{PreFiltered, reject_out_of_scope};
use crate::framework::score::score_with;
use crate::framework::{Diagnosis, Framework, Status};

/// Asking about so many nodes again costs less than keeping their answers in tables for the whole cluster.
const SMALL_DOMAIN: usize = 128;

/// Whether the kept answers apply, which takes every node to be in the running.
pub(crate) fn may_reuse(framework: &Framework, pre_filtered: &PreFiltered) -> bool {
    framework.profile().has_small_scores()
        && pre_filtered.allows_all()
        && !framework.env().unreadable.blocks_any_node()
        && !framework.env().refusals.has_refused_binding(framework.cycle().pod())
        && !samples_nodes(framework)
        && framework.held_room().own_node().is_none()
        && !framework.held_room().is_privileged()
        && framework.cycle().scope().is_none_or(|scope| scope.domain.size(framework.cluster()) > SMALL_DOMAIN)
}

/// `None` if a plugin has failed and is ignored from now on, so that its earlier answers must not count.
pub(crate) fn search(framework: &mut Framework, memo: &mut Memo) -> Result<Option<Found>, Status> {
    let mut signatures = begin_signatures(framework);
    let leading = sign_leading_filters(framework, &mut signatures)?;
    let known = memo.take_verdicts(&leading.key);
    let Some(verdicts) = framework.unless_ignoring(|framework| update_verdicts(framework, known, &leading))? else {
        return Ok(None);
    };
    let found = search_among(framework, memo, &verdicts, &leading, signatures);
    memo.put_verdicts(leading.key, verdicts, framework.cluster().node_indexes());
    found.map(Some)
}

/// Asks the leading filters about the nodes that have changed since `known` was made.
fn update_verdicts(
    framework: &mut Framework,
    mut known: Option<Verdicts>,
    leading: &LeadingFilters,
) -> Result<Verdicts, Status> {
    let snapshot = framework.env().cache.snapshot();
    let changed = known.as_mut().and_then(|verdicts| verdicts.forget_changed(snapshot));
    let (mut verdicts, mut nodes) =
        known.zip(changed).unwrap_or_else(|| (Verdicts::new(snapshot), framework.all_nodes()));

    let mut diagnosis = Diagnosis::default();
    let unselected = framework.env().cache.take_unselected(&mut nodes);
    // No filter has given this status, so it is in no message.
    diagnosis.reject(unselected, Status::of_berth(Code::UnschedulableAndUnresolvable, ""));
    reject_out_of_scope(framework, &mut nodes, &mut diagnosis);
    run_filters(framework, leading.filters, framework.cycle().id(), &mut nodes, &mut diagnosis)?;
    verdicts.update(&diagnosis, framework.cluster());
    Ok(verdicts)
}

fn search_among(
    framework: &mut Framework,
    memo: &mut Memo,
    verdicts: &Verdicts,
    leading: &LeadingFilters,
    mut signatures: Signatures,
) -> Result<Found, Status> {
    if verdicts.passed() > 1
        && sign_all(framework, &mut signatures)?
        && let Some(finalists) = find_finalists(framework, memo, verdicts, leading.others, signatures)?
    {
        return Ok(Found::Finalists(finalists));
    }

    let mut nodes = Vec::new();
    if verdicts.passed() > 0 {
        nodes.extend(framework.cluster().nodes().filter(|node| verdicts.passes(*node)).map(|node| node.id()));
    }
    let mut later_rejections = Diagnosis::default();
    filter(framework, leading.others, &mut nodes, &mut later_rejections)?;
    if !nodes.is_empty() {
        return Ok(Found::Feasible(nodes));
    }
    let mut diagnosis = verdicts.diagnose(leading.filters, framework.cluster());
    diagnosis.append(later_rejections);
    let known = KnownRejection::new(leading.key.clone(), leading.filters.len(), verdicts.passed() == 0);
    Ok(Found::Nothing(NoFit { diagnosis, known: Some(known) }))
}

/// `None` if no node is feasible, or if a plugin has failed and is ignored from now on.
fn find_finalists(
    framework: &mut Framework,
    memo: &mut Memo,
    verdicts: &Verdicts,
    filters: &[Enabled],
    mut signatures: Signatures,
) -> Result<Option<Finalists>, Status> {
    let (per_node, others): (Vec<Enabled>, Vec<_>) =
        filters.iter().partition(|enabled| signatures.filters_per_node(enabled.plugin));
    let is_anew =
        |enabled: &Enabled| signatures.filters_anew(enabled.plugin) && !framework.skips_filter(enabled.plugin);
    let (anew, per_group): (Vec<_>, Vec<_>) = others.into_iter().partition(is_anew);
    let known = memo.take_ranking(signatures.key());
    let ranking = framework
        .unless_ignoring(|framework| update_ranking(framework, known, verdicts, &per_node, &mut signatures))?;
    let Some(mut ranking) = ranking else { return Ok(None) };
    let finalists =
        framework.unless_ignoring(|framework| finalists_that_pass(framework, &anew, &mut ranking, &signatures))?;
    memo.put_ranking(signatures.key().to_vec(), ranking, framework.cluster().node_indexes());
    let Some(mut finalists) = finalists else { return Ok(None) };

    let mut nodes: Vec<NodeId> = finalists.iter().map(|finalist| finalist.node).collect();
    let mut diagnosis = Diagnosis::default();
    let filtered = framework.unless_ignoring(|framework| filter(framework, &per_group, &mut nodes, &mut diagnosis))?;
    // A finalist that is left to another scheduler tells nothing of the rest of its node group.
    if filtered.is_none() || nodes.is_empty() || diagnosis.gives_way() {
        return Ok(None);
    }
    finalists.retain(|finalist| nodes.binary_search(&finalist.node).is_ok());
    let scored = framework.profile().scoring_plugins().filter(|plugin| signatures.scores_per_node(*plugin));
    Ok(Some(Finalists::new(finalists, scored.collect())))
}

/// The best node of each group, among those that pass the filters that answer anew.
fn finalists_that_pass(
    framework: &mut Framework,
    filters: &[Enabled],
    ranking: &mut Ranking,
    signatures: &Signatures,
) -> Result<Vec<Finalist>, Status> {
    let finalists = ranking.finalists();
    if filters.is_empty() {
        return Ok(finalists);
    }
    let passing = |framework: &mut Framework, mut nodes: Vec<NodeId>| {
        run_filters(framework, filters, framework.cycle().id(), &mut nodes, &mut Diagnosis::default()).map(|()| nodes)
    };
    // A plugin that scores groups may weigh them by how many of their nodes are feasible.
    let do_sizes_matter = finalists.len() > 1 && signatures.grouping_plugins().next().is_some();
    if !do_sizes_matter {
        let best = finalists.iter().map(|finalist| finalist.node).collect();
        if passing(framework, best)?.len() == finalists.len() {
            return Ok(finalists);
        }
    }
    let ranked = framework.cluster().nodes().filter(|node| ranking.has(*node)).map(|node| node.id()).collect();
    let feasible = passing(framework, ranked)?;
    Ok(ranking.finalists_among(&feasible, framework.cluster()))
}

/// Asks the plugins that answer per node about the nodes that have changed since `known` was made.
fn update_ranking(
    framework: &mut Framework,
    mut known: Option<Ranking>,
    verdicts: &Verdicts,
    filters: &[Enabled],
    signatures: &mut Signatures,
) -> Result<Ranking, Status> {
    let snapshot = framework.env().cache.snapshot();
    let changed = known.as_mut().and_then(|ranking| ranking.forget_changed(snapshot));
    let (mut ranking, mut nodes) =
        known.zip(changed).unwrap_or_else(|| (Ranking::new(snapshot), framework.all_nodes()));

    let mut marks = signatures.take_marks();
    marks.push(mark_held_nodes(framework));
    ranking.set_marks(marks, snapshot);

    nodes.retain(|node| verdicts.passes(snapshot.cluster().node_at(*node)));
    run_filters(framework, filters, framework.cycle().id(), &mut nodes, &mut Diagnosis::default())?;
    if !nodes.is_empty() {
        let answers = ask_about(framework, nodes, signatures)?;
        ranking.add(&answers, framework.env().cache.snapshot());
    }
    Ok(ranking)
}

/// A node on which room is held needs a dry run of its own, so it is a node group by itself.
fn mark_held_nodes(framework: &Framework) -> Marks {
    let mark = |node: NodeId| {
        let node_index = framework.cluster().node_at(node).index() as u32;
        Mark { node_index, amount: node_index as i32 + 1 }
    };
    Marks::new(framework.nominated_pods().into_keys().map(mark).collect())
}

fn ask_about(framework: &mut Framework, nodes: Vec<NodeId>, signatures: &Signatures) -> Result<NodeAnswers, Status> {
    let scores = score_with(framework, &nodes, |plugin| signatures.scores_per_node(plugin))?;
    let mut groups = Vec::new();
    for plugin in signatures.grouping_plugins() {
        let has_hook = framework.profile().plugin(plugin).has_hook(Hook::NodeGroup);
        if has_hook && framework.call(plugin, Hook::NodeGroup, &nodes)? == Code::Success {
            groups.push(std::mem::take(framework.results_mut()));
        }
    }
    Ok(NodeAnswers { nodes, scores: scores.into_totals(), groups })
}
