//! PreEnqueue, QueueSort and QueueShare, and the order that they give.

use std::collections::HashMap;

use berth_abi::frame::Tag;
use berth_abi::{Hook, PodId};

use super::host::Host;
use super::pod_cycle::PodCycle;
use super::reply::texts;
use crate::status::Status;

#[derive(Default)]
pub(super) struct Queue {
    /// In order of arrival.
    entries: Vec<Entry>,
}

struct Entry {
    pod: PodId,
    sort_key: [i64; 4],
    share: Option<String>,
}

/// What QueueShare gave.
pub(super) struct Standing {
    pub share: String,
    pub standing: i64,
}

pub(super) fn standing(host: &mut Host, cycle: &mut PodCycle) -> Result<Option<Standing>, Status> {
    let reply = host.ask_plainly(cycle, Hook::QueueShare).accepted()?.reply;
    Ok(texts(&reply, Tag::Share).pop().map(|share| Standing { share, standing: reply.values[0] }))
}

impl Queue {
    /// Admission is a cycle of its own, so its notes do not reach the attempt. `Err` keeps the pod out.
    pub fn admit(&mut self, host: &mut Host, pod: PodId) -> Result<(), Status> {
        let mut cycle = host.begin_cycle(pod);
        host.ask_plainly(&mut cycle, Hook::PreEnqueue).accepted()?;
        let sort_key = host.ask_plainly(&mut cycle, Hook::QueueSort).accepted()?.reply.values;
        let share = standing(host, &mut cycle)?.map(|standing| standing.share);
        self.entries.push(Entry { pod, sort_key, share });
        Ok(())
    }

    /// Among pods whose sort keys begin alike, the share with the lowest standing goes first.
    pub fn pop(&mut self, host: &mut Host) -> Option<PodId> {
        let standings = self.standings(host);
        let standing_of = |entry: &Entry| entry.share.as_ref().and_then(|share| standings.get(share)).copied();
        let rank = |entry: &Entry| (entry.sort_key[0], standing_of(entry).unwrap_or(0), entry.sort_key);
        let first = (0..self.entries.len()).min_by_key(|position| rank(&self.entries[*position]))?;
        Some(self.entries.remove(first).pod)
    }

    /// Asks anew how the shares stand, if there is a choice between shares.
    fn standings(&self, host: &mut Host) -> HashMap<String, i64> {
        let mut standings = HashMap::new();
        if self.entries.iter().all(|entry| entry.share == self.entries[0].share) {
            return standings;
        }
        for Entry { pod, share, .. } in &self.entries {
            let Some(share) = share else { continue };
            standings.entry(share.clone()).or_insert_with(|| {
                let mut cycle = host.begin_cycle(*pod);
                standing(host, &mut cycle).ok().flatten().map_or(0, |standing| standing.standing)
            });
        }
        standings
    }

    /// Takes out the pods that are wanted, in order of arrival.
    pub fn take(&mut self, is_wanted: impl Fn(PodId) -> bool) -> Vec<PodId> {
        self.entries.extract_if(.., |entry| is_wanted(entry.pod)).map(|entry| entry.pod).collect()
    }
}
