//! FormGroup: asking plugins which pods go together with this one.

use std::rc::Rc;

use berth_abi::frame::{self, Tag};
use berth_abi::group::{DomainRecord, GroupTerms};
use berth_abi::{Code, Hook, NodeId, PodId};
use rustc_hash::FxHashSet;

use super::binding::MAX_PERMIT_WAIT;
use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::group::{Domain, Group};
use super::reply::protocol_fault;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;
use crate::text::printable;

const MAX_NAME_BYTES: usize = 1024;

impl Framework<'_> {
    /// `Err` is a rejection or a failure.
    pub(crate) fn form_group(&mut self) -> Result<Option<Group>, Status> {
        let formers = self.profile.at(Hook::FormGroup);
        if formers.is_empty() {
            return Ok(None);
        }
        self.prepare_claims();
        self.extension_point(Hook::FormGroup, |framework| {
            for enabled in formers {
                if framework.call(enabled.plugin, Hook::FormGroup, &[])? == Code::Skip {
                    continue;
                }
                match framework.read_group(enabled.plugin) {
                    Ok(group) => return Ok(Some(group)),
                    Err(fault) => framework.handle_fault(enabled.plugin, Hook::FormGroup, &fault)?,
                };
            }
            Ok(None)
        })
    }

    fn read_group(&mut self, plugin: PluginIndex) -> Result<Group, Fault> {
        let mut name = String::from("Its group");
        let mut members = FxHashSet::default();
        let mut records = Vec::new();
        for record in frame::records(&self.runtime.reply.output).flatten() {
            match record.tag {
                Some(Tag::Group) => name = printable(&String::from_utf8_lossy(record.fields[0]), MAX_NAME_BYTES),
                Some(Tag::Member) => {
                    members.insert(self.member_with_uid(record.fields[0])?);
                }
                Some(Tag::Domain) => records.push(DomainRecord::decode(record)),
                _ => {}
            }
        }
        if !members.contains(&self.cycle.pod) {
            return Err(protocol_fault("its group lacks the pod that it was asked about"));
        }
        if records.is_empty() {
            let name = "the cluster".into();
            records.push(DomainRecord { name, room: u32::MAX, capacity: u32::MAX, ..DomainRecord::default() });
        }
        let terms = GroupTerms::decode(self.runtime.reply.values);
        Ok(Group {
            plugin,
            name,
            members,
            needed: usize::try_from(terms.needed).unwrap_or(0).max(1),
            domains: records.iter().map(|record| self.domain_of(record)).collect::<Result<_, _>>()?,
            timeout: terms.timeout_millis.clamp(0, MAX_PERMIT_WAIT),
            backoff: terms.backoff_millis.clamp(0, MAX_PERMIT_WAIT),
            saving_since: terms.saving_since,
        })
    }

    fn member_with_uid(&self, uid: &[u8]) -> Result<PodId, Fault> {
        let member = str::from_utf8(uid).ok().and_then(|uid| self.cache.pod_by_uid(uid));
        let member = member.filter(|member| self.cluster().pod_at(*member).namespace() == self.pod().namespace());
        member.ok_or_else(|| protocol_fault("its group has a member that is not in the pod's namespace"))
    }

    fn domain_of(&mut self, record: &DomainRecord) -> Result<Rc<Domain>, Fault> {
        let nodes = record.node_indexes.iter().map(|index| self.cache.snapshot().node_by_index(*index));
        let nodes: Option<Vec<NodeId>> = nodes.collect();
        let mut nodes = nodes.ok_or_else(|| protocol_fault("one of its domains has a node that does not exist"))?;
        nodes.sort_unstable();
        nodes.dedup();
        Ok(Rc::new(Domain {
            id: self.runtime.next_dry_run_id(),
            name: printable(&record.name, MAX_NAME_BYTES),
            nodes: (!nodes.is_empty()).then_some(nodes),
            level: record.level,
            room: record.room as usize,
            capacity: record.capacity as usize,
        }))
    }

    /// Runs PreFilter for the members' total, and gives the rejection if a plugin says that more nodes would not help.
    pub(crate) fn check_total(&mut self, members: &[PodId]) -> Result<Option<Diagnosis>, Status> {
        for member in members {
            let member = self.cache.cluster().pod_at(*member);
            frame::put_record(&mut self.cycle.input, Tag::Member, &[member.uid().as_bytes(), member.name().as_bytes()]);
        }
        let diagnosis = self.pre_filter(&mut Vec::new())?;
        Ok(diagnosis.condition_reason().is_some().then_some(diagnosis))
    }

    /// The nodes that a member may go to; all of them for a pod by itself.
    pub(crate) fn nodes_in_scope(&self) -> Vec<NodeId> {
        let nodes = self.cycle.scope.as_ref().and_then(|scope| scope.domain.nodes.clone());
        nodes.unwrap_or_else(|| self.all_nodes())
    }

    /// Moves the nodes outside the member's domain from `nodes` to the diagnosis.
    pub(super) fn reject_out_of_scope(&self, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
        let Some(scope) = &self.cycle.scope else { return };
        let outside = Vec::from_iter(nodes.extract_if(.., |node| !scope.domain.contains(*node)));
        if !outside.is_empty() {
            let reason = format!("node(s) were outside {}", scope.domain.name);
            diagnosis
                .reject(outside, Status::of_plugin(scope.group.plugin, Code::UnschedulableAndUnresolvable, reason));
        }
    }
}
