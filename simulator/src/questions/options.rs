//! What is asked.

use berth_scheduler::moves::Request;

use super::changes::Changes;
use super::explanation::Explained;

#[derive(Default)]
pub struct Options {
    /// The scheduler's `Mode::Simulate` must explain too.
    pub explained: Option<Explained>,
    pub replay: bool,
    pub changes: Changes,
    pub moves: Option<Request>,
    /// Whether the report has each node's use, before and after.
    pub maps_nodes: bool,
    /// A live cluster's version, which counts for more than its nodes' versions.
    pub kubernetes_minor: Option<u32>,
}

impl Options {
    /// The question in words. `copied` names the file of `--fit`.
    pub fn question(&self, copied: Option<&str>) -> String {
        let Changes { removed_nodes, new_nodes, repacks } = &self.changes;
        let mut changes = Vec::new();
        changes.extend(removed_nodes.iter().map(|selector| format!("the nodes with {selector} are removed")));
        changes.extend(new_nodes.iter().map(|nodes| match nodes.count {
            1 => format!("a node like {} is added", nodes.like),
            count => format!("{count} nodes like {} are added", nodes.like),
        }));
        changes.extend(repacks.then(|| "every pod is placed again".to_owned()));

        let mut questions = Vec::new();
        questions.extend((!changes.is_empty()).then(|| format!("What if {}?", changes.join(", and "))));
        questions.extend(self.replay.then(|| "How long do pods wait?".into()));
        if let Some(request) = &self.moves {
            questions.extend(request.makes_room.then(|| "Which moves let the pending pods start?".into()));
            questions.extend(request.consolidates.then(|| "Which moves free nodes?".into()));
        }
        questions.extend(copied.map(|file| format!("How many more of {file} fit?")));
        if questions.is_empty() { "Where do the pending pods go?".into() } else { questions.join(" ") }
    }
}
