//! All that one profile keeps, and how much that may be.

use super::ranking::Ranking;
use super::recent::Recent;
use super::verdicts::Verdicts;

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

/// The keys are the plugins' signatures, one after another.
#[derive(Default)]
pub struct Memo {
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

    pub fn take_ranking(&mut self, key: &[u8]) -> Option<Ranking> {
        self.rankings.take(key)
    }

    pub fn put_ranking(&mut self, key: Vec<u8>, ranking: Ranking, nodes: usize) {
        let bytes = ranking.bytes();
        self.rankings.put(key, ranking, bytes, RANKING_BYTES.at(nodes));
    }
}
