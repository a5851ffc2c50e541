//! Pod fingerprints, and the search for the set of pods behind one.

use xxhash_rust::xxh64::xxh64;

/// Every combination of this many doubtful pods is tried.
const DOUBTFUL: usize = 8;
/// The most names that one search hashes.
const MAX_EFFORT: usize = 200_000;

pub fn parse(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("pfp0v001").filter(|digits| digits.len() == 16)?, 16).ok()
}

pub fn hash_name(namespace: &str, name: &str) -> u64 {
    xxh64(name.as_bytes(), xxh64(namespace.as_bytes(), 0))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Pending,
    Running,
    Unknown,
    Terminating,
    Finished,
    Deleted,
}

/// A pod that a report may cover.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub name: u64,
    pub stage: Stage,
    /// Whether the last report that matched covered the pod.
    pub shown: bool,
    /// 0 for the pod placed last.
    pub age: usize,
}

impl Candidate {
    fn is_leaving(&self) -> bool {
        self.stage >= Stage::Terminating
    }
}

/// Agents differ in how long they count a pod that is on its way out.
const LEAVERS: [fn(&Candidate) -> bool; 5] =
    [|pod| pod.stage == Stage::Terminating, |pod| pod.shown, |pod| pod.stage != Stage::Deleted, |_| false, |_| true];

pub struct Search<'a> {
    target: u64,
    /// Sorted by name, with no name twice.
    pods: &'a [Candidate],
    tried: Vec<[u8; 8]>,
    /// How many names have been looked at.
    pub effort: usize,
}

impl<'a> Search<'a> {
    pub fn new(target: u64, pods: &'a [Candidate]) -> Self {
        Self { target, pods, tried: Vec::with_capacity(pods.len()), effort: 0 }
    }

    /// The sorted names of the set tried last.
    pub fn names(&self) -> Vec<u64> {
        self.tried.iter().map(|name| u64::from_le_bytes(*name)).collect()
    }

    fn matches(&mut self, includes: &dyn Fn(&Candidate) -> bool) -> bool {
        if self.effort > MAX_EFFORT {
            return false;
        }
        self.effort += self.pods.len();
        self.tried.clear();
        self.tried.extend(self.pods.iter().filter(|pod| includes(pod)).map(|pod| pod.name.to_le_bytes()));
        xxh64(self.tried.as_flattened(), 0) == self.target
    }

    fn matches_with_leavers(&mut self, includes: &dyn Fn(&Candidate) -> bool) -> bool {
        let ways = if self.pods.iter().any(Candidate::is_leaving) { LEAVERS.len() } else { 1 };
        let mut leavers = LEAVERS.iter().take(ways);
        leavers.any(|counts| self.matches(&|pod| if pod.is_leaving() { counts(pod) } else { includes(pod) }))
    }

    /// Tries the last set that matched, all pods, and the sets by phase.
    pub fn quick(&mut self) -> bool {
        self.matches(&|pod| pod.shown)
            || self.matches_with_leavers(&|_| true)
            || self.matches_with_leavers(&|pod| pod.stage != Stage::Pending)
            || self.matches_with_leavers(&|pod| pod.stage == Stage::Running)
            || self.matches_with_leavers(&|pod| pod.shown)
    }

    /// Tries the pods placed up to each moment, sets that are one pod off, and then combinations.
    pub fn thorough(&mut self) -> bool {
        let pods = self.pods;
        let ages = |wanted: fn(&Candidate) -> bool| {
            let mut ages = Vec::from_iter(pods.iter().filter(|pod| wanted(pod)).map(|pod| pod.age));
            ages.sort_unstable();
            ages
        };
        let (arrivals, leavers) = (ages(|pod| !pod.is_leaving() && !pod.shown), ages(Candidate::is_leaving));
        if arrivals.iter().any(|age| {
            let is_earlier = |pod: &Candidate| pod.shown || pod.age > *age && pod.stage != Stage::Deleted;
            self.matches_with_leavers(&is_earlier) || !leavers.is_empty() && self.matches(&is_earlier)
        }) {
            return true;
        }
        let present = |pod: &Candidate| pod.stage <= Stage::Terminating;
        if pods.iter().any(|odd| {
            self.matches(&|pod| pod.shown != (pod.name == odd.name))
                || self.matches(&|pod| present(pod) != (pod.name == odd.name))
        }) {
            return true;
        }
        let leavers = &leavers[..leavers.len().min(DOUBTFUL - arrivals.len().min(DOUBTFUL / 2))];
        let count = arrivals.len().min(DOUBTFUL - leavers.len());
        let (newest, oldest) = (&arrivals[..count], &arrivals[arrivals.len() - count..]);
        // A report that is nearly current, then one that is far behind.
        self.combinations(&[newest, leavers].concat(), present)
            || self.combinations(&[oldest, leavers].concat(), |pod| pod.shown)
    }

    fn combinations(&mut self, doubtful: &[usize], others: fn(&Candidate) -> bool) -> bool {
        (0..1_u32 << doubtful.len()).any(|chosen| {
            self.matches(&|pod| match doubtful.iter().position(|age| *age == pod.age) {
                Some(bit) => chosen >> bit & 1 == 1,
                None => others(pod),
            })
        })
    }
}
