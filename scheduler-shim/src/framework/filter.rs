//! PreFilter and Filter: which nodes a pod fits, and why not the others.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::frame::split_verdict;
use berth_abi::{Code, Hook, NodeId, PodId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::call::{reason_text, reasons};
use super::{Cycle, Framework, Profile, Status};

/// Below this, kube-scheduler does not sample.
const MIN_SAMPLE: usize = 100;

/// Why nodes were rejected.
#[derive(Default)]
pub struct Diagnosis {
    pub statuses: Vec<Status>,
    /// Each rejected node, and the index of its status.
    pub rejected: Vec<(NodeId, u32)>,
    /// PreFilter rejected the pod, with the first status.
    by_pre_filter: bool,
    /// The plugins that ruled nodes out by naming others.
    limiting: Vec<usize>,
}

impl Diagnosis {
    pub fn of_all(nodes: impl IntoIterator<Item = NodeId>, status: Status) -> Self {
        let mut diagnosis = Self::default();
        diagnosis.reject(nodes, status);
        diagnosis
    }

    pub(super) fn reject(&mut self, nodes: impl IntoIterator<Item = NodeId>, status: Status) {
        let index = self.statuses.len() as u32;
        self.statuses.push(status);
        self.rejected.extend(nodes.into_iter().map(|node| (node, index)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Status)> {
        self.rejected.iter().map(|(node, status)| (*node, &self.statuses[*status as usize]))
    }

    /// The plugins whose events may let the pod fit.
    pub fn plugins(&self) -> BTreeSet<usize> {
        self.statuses.iter().map(|status| status.plugin).chain(self.limiting.iter().copied()).collect()
    }

    /// In kube-scheduler's words.
    pub fn message(&self, nodes: usize) -> String {
        let mut counts = vec![0; self.statuses.len()];
        self.rejected.iter().for_each(|(_, status)| counts[*status as usize] += 1);
        let mut tally = BTreeMap::<_, usize>::new();
        for (status, count) in self.statuses.iter().zip(counts).filter(|(_, count)| *count > 0) {
            status.reason.lines().for_each(|reason| *tally.entry(reason).or_default() += count);
        }
        let mut parts: Vec<_> = tally.into_iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        parts.sort();
        let why = if self.by_pre_filter { self.statuses[0].message() } else { parts.join(", ") };
        format!("0/{nodes} nodes are available: {why}.")
    }
}

fn sample_size(percentage: Option<u32>, nodes: usize) -> usize {
    let percentage = match percentage {
        None => 100,
        Some(0) => 50_usize.saturating_sub(nodes / 125).max(5),
        Some(percentage) => percentage as usize,
    };
    (nodes * percentage / 100).max(MIN_SAMPLE).min(nodes)
}

impl Cycle {
    /// Narrows `nodes` to the feasible ones. Unless `thorough`, it stops at a nominated node that
    /// fits, or at a large enough sample. `Err` is a failure, not a rejection.
    pub fn find_feasible(
        &mut self,
        framework: &mut Framework,
        nodes: &mut Vec<NodeId>,
        thorough: bool,
    ) -> Result<Diagnosis, Status> {
        let mut diagnosis = self.pre_filter(framework, nodes)?;
        self.timed(framework, Hook::Filter, |cycle, framework, profile| {
            let nominated = cycle.nominated_node(framework).filter(|_| !thorough);
            if let Some(position) = nominated.and_then(|nominated| nodes.iter().position(|node| *node == nominated)) {
                let mut alone = vec![nodes.remove(position)];
                cycle.filter(framework, &mut alone, &mut diagnosis)?;
                if !alone.is_empty() {
                    *nodes = alone;
                    return Ok(());
                }
            }
            let wanted = sample_size(profile.percentage_of_nodes_to_score.filter(|_| !thorough), nodes.len());
            if wanted == nodes.len() {
                cycle.filter(framework, nodes, &mut diagnosis)
            } else {
                cycle.sample(framework, profile, nodes, wanted, &mut diagnosis)
            }
        })?;
        Ok(diagnosis)
    }

    pub fn nominated_node(&self, framework: &Framework) -> Option<NodeId> {
        Some(framework.snapshot.cluster().node(framework.nominated.get(&self.pod)?)?.id())
    }

    /// Leaves in `nodes` those that Filter must look at.
    pub fn pre_filter(&mut self, framework: &mut Framework, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
        let mut diagnosis = Diagnosis::default();
        let mut allowed: Option<FxHashSet<String>> = None;
        let names = |profile: &Profile, plugins: &[usize]| {
            Vec::from_iter(BTreeSet::from_iter(plugins.iter().map(|plugin| &*profile.plugins[*plugin].name))).join(" ")
        };
        let outcome = self.timed(framework, Hook::PreFilter, |cycle, framework, profile| {
            let mut rejection = Ok(());
            for &(plugin, _) in profile.at(Hook::PreFilter) {
                let answer = cycle.call(framework, plugin, Hook::PreFilter, &[]);
                let named = std::mem::take(&mut cycle.named_nodes);
                match answer {
                    Ok(Code::Skip) => cycle.seats[plugin].skips_filter = true,
                    Ok(_) if named.is_empty() => {}
                    Ok(_) => {
                        let kept =
                            named.into_iter().filter(|name| allowed.as_ref().is_none_or(|all| all.contains(name)));
                        diagnosis.limiting.push(plugin);
                        if allowed.insert(kept.collect()).is_empty() {
                            let reason = format!(
                                "node(s) didn't satisfy plugin(s) [{}] simultaneously",
                                names(profile, &diagnosis.limiting)
                            );
                            return Err(Status { code: Code::UnschedulableAndUnresolvable, reason, plugin });
                        }
                    }
                    // Preemption may follow, and needs the later plugins' state.
                    Err(status) if status.code == Code::Unschedulable => rejection = Err(status),
                    Err(status) => return Err(status),
                }
            }
            rejection
        });
        match (outcome, allowed) {
            (Err(status), _) if status.code == Code::Error => return Err(status),
            (Err(status), allowed) => {
                diagnosis.by_pre_filter = true;
                let cluster = framework.snapshot.cluster();
                let is_ruled_out = |node: &mut NodeId| {
                    allowed.as_ref().is_some_and(|all| !all.contains(cluster.node_at(*node).name()))
                };
                let ruled_out: Vec<_> = nodes.extract_if(.., is_ruled_out).collect();
                diagnosis.reject(nodes.drain(..), status.clone());
                diagnosis.reject(ruled_out, Status { code: Code::UnschedulableAndUnresolvable, ..status });
            }
            (Ok(()), Some(allowed)) => {
                let cluster = framework.snapshot.cluster();
                let allowed: FxHashSet<_> = allowed.iter().filter_map(|name| Some(cluster.node(name)?.id())).collect();
                let reason =
                    format!("node(s) didn't satisfy plugin(s) [{}]", names(&self.profile, &diagnosis.limiting));
                let status = Status { code: Code::UnschedulableAndUnresolvable, reason, plugin: diagnosis.limiting[0] };
                diagnosis.reject(nodes.extract_if(.., |node| !allowed.contains(node)), status);
            }
            (Ok(()), None) => {}
        }
        Ok(diagnosis)
    }

    /// Filters ever larger batches, from where the last sample ended, until `wanted` nodes pass.
    fn sample(
        &mut self,
        framework: &mut Framework,
        profile: &Profile,
        nodes: &mut Vec<NodeId>,
        wanted: usize,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        let mut all = std::mem::take(nodes);
        let (start, mut seen) = (profile.next_start.get() % all.len(), 0);
        all.rotate_left(start);
        while nodes.len() < wanted && seen < all.len() {
            let mut batch = all[seen..(seen + wanted.max(seen)).min(all.len())].to_vec();
            seen += batch.len();
            self.filter(framework, &mut batch, diagnosis)?;
            nodes.extend(batch);
        }
        profile.next_start.set(start + seen - nodes.len().saturating_sub(wanted));
        nodes.truncate(wanted);
        Ok(())
    }

    /// A node must fit both without and with the pods nominated to it, as they may never come.
    fn filter(
        &mut self,
        framework: &mut Framework,
        nodes: &mut Vec<NodeId>,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        self.run_filters(framework, self.id, nodes, diagnosis)?;
        let nominated = self.nominated_pods(framework);
        if nominated.is_empty() {
            return Ok(());
        }
        for node in std::mem::take(nodes) {
            match nominated.get(&node).map_or(Ok(None), |pods| self.check_with(framework, node, pods, &[]))? {
                Some(status) => diagnosis.reject([node], status),
                None => nodes.push(node),
            }
        }
        Ok(())
    }

    /// The other pods, by node, whose held room this pod must respect.
    pub fn nominated_pods(&self, framework: &Framework) -> FxHashMap<NodeId, Vec<PodId>> {
        let cluster = framework.snapshot.cluster();
        let (own, mut by_node) = (cluster.pod_at(self.pod), FxHashMap::<_, Vec<_>>::default());
        for (pod, node) in &framework.nominated {
            let pod = cluster.pod_at(*pod);
            if let Some(node) =
                cluster.node(node).filter(|_| pod.uid() != own.uid() && pod.priority() >= own.priority())
            {
                by_node.entry(node.id()).or_default().push(pod.id());
            }
        }
        by_node
    }

    /// One call per plugin, each on the nodes that are left.
    pub(super) fn run_filters(
        &mut self,
        framework: &mut Framework,
        cycle: u64,
        nodes: &mut Vec<NodeId>,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        let profile = self.profile.clone();
        for &(plugin, _) in profile.at(Hook::Filter) {
            if self.seats[plugin].skips_filter || nodes.is_empty() {
                continue;
            }
            let call = berth_abi::frame::Call { nodes, ..berth_abi::frame::Call::new(Hook::Filter, cycle) };
            if self.send(framework, plugin, call)? == Code::Skip
                || framework.reply.results.iter().fold(0, |any, it| any | it) & 0xff == 0
            {
                continue;
            }
            let texts: Vec<_> = reasons(&framework.reply.output).collect();
            let (mut known, mut last, mut kept) = (FxHashMap::default(), (0, 0), 0);
            for (position, &verdict) in framework.reply.results.iter().enumerate() {
                let (node, (code, number)) = (nodes[position], split_verdict(verdict));
                if code == 0 {
                    nodes[kept] = node;
                    kept += 1;
                    continue;
                }
                if verdict != last.0 {
                    let status = known.entry(verdict).or_insert_with(|| {
                        let code = Code::from_number(code).unwrap_or(Code::Unschedulable);
                        let text = number.checked_sub(1).and_then(|number| texts.get(number as usize).copied());
                        diagnosis.statuses.push(Status {
                            code,
                            reason: reason_text(text, &profile.plugins[plugin], code),
                            plugin,
                        });
                        diagnosis.statuses.len() as u32 - 1
                    });
                    last = (verdict, *status);
                }
                diagnosis.rejected.push((node, last.1));
            }
            nodes.truncate(kept);
        }
        Ok(())
    }
}
