//! Which pods have each node's verdict recorded.

use anyhow::anyhow;

use crate::controllers::load::NewPod;
use crate::error::Error;

pub struct Explained {
    /// As `name` or `namespace/name`. With none, every pod is explained.
    pub pods: Vec<String>,
    /// A verdict takes half a kilobyte of memory.
    pub max_verdicts: usize,
}

fn is_named(pod: &NewPod, wanted: &str) -> bool {
    let (namespace, name) = wanted.split_once('/').unwrap_or((pod.record.namespace(), wanted));
    pod.record.namespace() == namespace && pod.record.name() == name
}

impl Explained {
    pub(super) fn includes(&self, pod: &NewPod) -> bool {
        self.pods.is_empty() || self.pods.iter().any(|wanted| is_named(pod, wanted))
    }

    pub(super) fn check(&self, pods: &[NewPod], nodes: usize) -> Result<(), Error> {
        if let Some(missing) = self.pods.iter().find(|wanted| !pods.iter().any(|pod| is_named(pod, wanted))) {
            return Err(Error::BadInput(anyhow!(
                "--explain-pod: {missing} is not among the pods that are to be placed; --repack adds those that run"
            )));
        }
        let mut explained = pods.iter().filter(|pod| self.includes(pod)).peekable();
        let example = explained.peek().map(|pod| format!("{}/{}", pod.record.namespace(), pod.record.name()));
        let count = explained.count();
        match example.filter(|_| count > 1 && count.saturating_mul(nodes) > self.max_verdicts) {
            None => Ok(()),
            Some(example) => Err(Error::BadInput(anyhow!(
                "--explain: {count} pods on {nodes} nodes make more than {} verdicts; name the pods that matter instead, \
                 as in --explain-pod {example}",
                self.max_verdicts
            ))),
        }
    }
}
