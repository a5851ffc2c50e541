use std::collections::HashMap;

/// A pod is tried at most this often while no other pod is placed.
const MAX_FRUITLESS_ATTEMPTS: u32 = 4;

/// Each pod's failed attempts since the last placement. A cluster would retry for ever, but a simulation has to end.
#[derive(Default)]
pub struct FailedAttempts {
    by_uid: HashMap<String, u32>,
}

impl FailedAttempts {
    pub fn count(&mut self, uid: &str) {
        *self.by_uid.entry(uid.into()).or_default() += 1;
    }

    pub fn are_exhausted(&self, uid: &str) -> bool {
        self.by_uid.get(uid).is_some_and(|failures| *failures >= MAX_FRUITLESS_ATTEMPTS)
    }

    /// A placement may let any other pod fit.
    pub fn reset(&mut self) {
        self.by_uid.clear();
    }
}
