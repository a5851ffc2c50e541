//! The answers that each profile keeps, and how much room they may take.

use rustc_hash::FxHashMap;

use super::ranking::Ranking;
use super::recent::Recent;
use super::verdicts::Verdicts;
use crate::framework::Profile;

/// Verdicts for 8,000 kinds of pod on 1,000 nodes, or for 16 on any number.
const VERDICT_BYTES: Limit = Limit { base: 64 << 20, per_node: 64 };
/// Rankings for at least 32 kinds of pod.
const RANKING_BYTES: Limit = Limit { base: 16 << 20, per_node: 768 };

struct Limit {
    base: usize,
    per_node: usize,
}

impl Limit {
    fn at(&self, nodes: usize) -> usize {
        self.base + self.per_node * nodes
    }
}

/// One profile's answers. The keys are the plugins' signatures, one after another.
#[derive(Default)]
pub(crate) struct Memo {
    verdicts: Recent<Verdicts>,
    rankings: Recent<Ranking>,
}

impl Memo {
    pub fn take_verdicts(&mut self, key: &[u8]) -> Option<Verdicts> {
        self.verdicts.take(key)
    }

    pub fn put_verdicts(&mut self, key: Vec<u8>, verdicts: Verdicts, nodes: usize) {
        let bytes = verdicts.bytes();
        self.verdicts.put(key, verdicts, bytes, VERDICT_BYTES.at(nodes));
    }

    pub(super) fn take_ranking(&mut self, key: &[u8]) -> Option<Ranking> {
        self.rankings.take(key)
    }

    pub(super) fn put_ranking(&mut self, key: Vec<u8>, ranking: Ranking, nodes: usize) {
        let bytes = ranking.bytes();
        self.rankings.put(key, ranking, bytes, RANKING_BYTES.at(nodes));
    }
}

/// The memo of each profile in force.
pub(crate) struct Memos {
    is_enabled: bool,
    by_profile: FxHashMap<String, Memo>,
}

impl Default for Memos {
    fn default() -> Self {
        Self { is_enabled: true, by_profile: FxHashMap::default() }
    }
}

impl Memos {
    pub fn set_enabled(&mut self, is_enabled: bool) {
        self.is_enabled = is_enabled;
    }

    /// Forgets every answer, because other plugins are asked from now on.
    pub fn clear(&mut self) {
        self.by_profile.clear();
    }

    /// `None` while reuse is off.
    pub fn of(&mut self, profile: &Profile) -> Option<&mut Memo> {
        if self.is_enabled && !self.by_profile.contains_key(profile.name()) {
            self.by_profile.insert(profile.name().into(), Memo::default());
        }
        self.by_profile.get_mut(profile.name()).filter(|_| self.is_enabled)
    }
}
