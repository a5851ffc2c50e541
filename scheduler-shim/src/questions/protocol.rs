//! What goes over the wire.

use berth_scheduler::Answer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Takes a list of [`Question`]s, and gives a [`Reply`] or null for each.
pub const PATH: &str = "/questions";
/// On the Lease: where its holder answers.
pub const ADDRESS_ANNOTATION: &str = "berth/address";
pub const MAX_QUESTIONS: usize = 5000;

#[derive(Deserialize, Serialize)]
pub struct Question {
    pub uid: String,
    proof: [u8; 32],
}

/// A UID alone is no secret, since events show it.
fn proof_of(pod: &Value) -> [u8; 32] {
    let metadata = &pod["metadata"];
    let known = [&metadata["uid"], &metadata["creationTimestamp"], &pod["spec"]].map(Value::to_string);
    Sha256::digest(known.concat()).into()
}

impl Question {
    pub fn about(pod: &Value) -> Self {
        Self { uid: pod["metadata"]["uid"].as_str().unwrap_or_default().into(), proof: proof_of(pod) }
    }

    /// Hashes are compared once more hashed, so that the time that it takes tells nothing.
    pub fn is_proved_by(&self, pod: &Value) -> bool {
        Sha256::digest(self.proof) == Sha256::digest(proof_of(pod))
    }
}

#[derive(Deserialize, Serialize)]
pub struct Reply {
    answer: Answer,
    /// Of each node, which the JSON of a node's report leaves out.
    totals: Vec<i64>,
}

impl Reply {
    pub fn new(answer: Answer) -> Self {
        Self { totals: answer.nodes.iter().map(|node| node.total).collect(), answer }
    }

    pub fn into_answer(mut self) -> Answer {
        for (node, total) in self.answer.nodes.iter_mut().zip(self.totals) {
            node.total = total;
        }
        self.answer
    }
}
