//! Binding a pod.
//!
//! ```text
//!            ┌──────────── try again ◀──────────┐
//!            ▼                │                 │
//! Label ─▶ Post ─refused─▶ AskWatch ─unsure─▶ ReadPod ─on the node─▶ Bound
//!   │        └─▶ Bound        │                 │
//!   └─────────────────────────┴─── give up ─────┴─▶ Unlabel ─▶ Failed
//! ```
//!
//! A failure is reported only once the pod is known not to be on the node, since the room is then given to
//! another pod. The Binding names the pod's version. If the request is delayed until after this leader or the
//! next has given up and said so in the pod's status, the API server refuses the request.

use std::collections::BTreeMap;

use berth_client::{ApiError, LeaderClient, TRIES, Verb};
use berth_scheduler::PodRef;
use serde_json::json;

use super::inbox::Inbox;
use super::labels::Labels;
use super::pod::{self, Pod};

/// What the scheduler has decided.
pub struct Placement {
    pub pod: PodRef,
    /// The version of the pod that the scheduler placed.
    pub resource_version: String,
    pub node: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug)]
enum Step {
    /// Writes the labels that plugins asked for, if any.
    Label,
    Post,
    /// Asks the scheduling thread whether the pod and the node are still there, which costs no request.
    AskWatch {
        refusal: ApiError,
    },
    /// Asks the API server where the pod is, after a conflict or a post that may have landed.
    ReadPod {
        refusal: ApiError,
        watched: Watched,
    },
    /// The binding has failed, so the labels are taken back.
    Unlabel {
        message: String,
    },
    Bound,
    Failed {
        message: String,
    },
}

/// What the watches show, while a binding is being tried.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Watched {
    Pending,
    NodeDeleted,
    /// The pod is bound or deleted, so the scheduler has ended the binding itself.
    NoLongerPending,
}

/// The error is the message for the pod's condition.
pub async fn bind(client: &LeaderClient, inbox: &Inbox, placement: &Placement) -> Result<(), String> {
    let labels = Labels::new(client, &placement.pod, &placement.labels);
    let posts = Posts::new(&placement.node, &placement.resource_version);
    let mut binding = Binding { client, inbox, placement, labels, posts };
    let mut next = Step::Label;
    loop {
        next = match binding.step(next).await {
            Step::Bound => return Ok(()),
            Step::Failed { message } => return Err(message),
            next => next,
        };
    }
}

struct Binding<'a> {
    client: &'a LeaderClient,
    inbox: &'a Inbox,
    placement: &'a Placement,
    labels: Labels<'a>,
    posts: Posts<'a>,
}

impl Binding<'_> {
    /// Takes one step, and gives the next.
    async fn step(&mut self, step: Step) -> Step {
        let Placement { pod, node, labels, .. } = self.placement;
        match step {
            Step::Label if labels.is_empty() => Step::Post,
            Step::Label => {
                let Some(known) = self.pending_pod().await else {
                    return Step::Failed { message: "the pod is no longer pending".into() };
                };
                self.posts.after_labels(self.labels.write(known).await)
            }
            Step::Post => {
                let Err(refusal) = self.post().await else { return Step::Bound };
                self.posts.count(&refusal);
                self.posts.back_off(&refusal).await;
                Step::AskWatch { refusal }
            }
            Step::AskWatch { refusal } => self.posts.after_watch(refusal, self.watched().await),
            Step::ReadPod { refusal, watched } => {
                let current = pod::get(self.client, pod).await;
                self.posts.after_read(refusal, watched, current)
            }
            Step::Unlabel { message } => {
                if let Err(error) = self.labels.undo(node).await {
                    tracing::warn!(pod = pod.to_string(), %error, "the labels of a failed binding could not be removed");
                }
                Step::Failed { message }
            }
            Step::Bound | Step::Failed { .. } => step,
        }
    }

    async fn post(&self) -> Result<(), ApiError> {
        let Placement { pod, node, annotations, .. } = self.placement;
        let binding = json!({
            "metadata": {
                "name": pod.name,
                "uid": pod.uid,
                "resourceVersion": self.posts.resource_version,
                "annotations": annotations,
            },
            "target": {"kind": "Node", "name": node},
        });
        self.client.send_once(Verb::Create(&binding), &format!("{}/binding", pod::path(pod))).await?;
        Ok(())
    }

    /// The pod as the watch last showed it, unless the pod is no longer pending.
    async fn pending_pod(&self) -> Option<Pod> {
        let uid = self.placement.pod.uid.clone();
        let json = self.inbox.ask(move |scheduler| scheduler.pending_json(&uid)).await??;
        serde_json::from_str(&json).ok()
    }

    async fn watched(&self) -> Watched {
        let uid = self.placement.pod.uid.clone();
        let node = self.placement.node.clone();
        let answer = self.inbox.ask(move |scheduler| {
            if scheduler.pending_json(&uid).is_none() {
                Watched::NoLongerPending
            } else if scheduler.cluster().node(&node).is_none() {
                Watched::NodeDeleted
            } else {
                Watched::Pending
            }
        });
        answer.await.unwrap_or(Watched::NoLongerPending)
    }
}

/// The posts of one Binding so far, which choose the step that follows each answer.
struct Posts<'a> {
    node: &'a str,
    /// The version of the pod that the next post names.
    resource_version: String,
    refused: u32,
    /// Whether any of the refused posts may have taken effect all the same.
    may_have_landed: bool,
}

impl<'a> Posts<'a> {
    fn new(node: &'a str, resource_version: &str) -> Self {
        Self { node, resource_version: resource_version.into(), refused: 0, may_have_landed: false }
    }

    fn count(&mut self, refusal: &ApiError) {
        self.refused = self.refused.saturating_add(1);
        self.may_have_landed |= refusal.may_have_landed();
    }

    /// A first conflict, as when the pod was just edited, is followed up at once.
    async fn back_off(&self, refusal: &ApiError) {
        if refusal.is_transient() || self.refused > 1 {
            refusal.back_off(self.refused).await;
        }
    }

    fn after_labels(&mut self, labelled_version: Result<String, ApiError>) -> Step {
        match labelled_version {
            Ok(version) => self.post_for(version),
            Err(error) => Step::Unlabel { message: format!("setting the labels that a plugin asked for: {error}") },
        }
    }

    fn after_watch(&self, refusal: ApiError, watched: Watched) -> Step {
        // An unanswered post may land at any time, so no read can settle it, and it is repeated without limit.
        let is_worth_repeating = refusal.is_unanswered() || refusal.is_transient() && self.refused < TRIES;
        match watched {
            Watched::NoLongerPending => give_up(&refusal),
            Watched::Pending if is_worth_repeating => Step::Post,
            _ if self.may_have_landed || refusal.is_conflict() => Step::ReadPod { refusal, watched },
            _ => give_up(&refusal),
        }
    }

    fn after_read(&mut self, refusal: ApiError, watched: Watched, current: Result<Option<Pod>, ApiError>) -> Step {
        match current {
            Ok(Some(pod)) if pod.is_on(self.node) => Step::Bound,
            Ok(Some(pod)) if refusal.is_conflict() && watched == Watched::Pending && self.was_only_edited(&pod) => {
                self.post_for(pod.metadata.resource_version)
            }
            // Even a 403 is no answer: an API server that has just started has yet to load its roles.
            Err(_) if self.may_have_landed => Step::Post,
            Ok(_) | Err(_) => give_up(&refusal),
        }
    }

    fn was_only_edited(&self, pod: &Pod) -> bool {
        pod.spec.node_name.is_none() && pod.metadata.resource_version != self.resource_version
    }

    fn post_for(&mut self, resource_version: String) -> Step {
        self.resource_version = resource_version;
        Step::Post
    }
}

fn give_up(refusal: &ApiError) -> Step {
    Step::Unlabel { message: format!("running Bind plugin \"DefaultBinder\": {refusal}") }
}

#[cfg(test)]
mod tests {
    use super::Watched::{NoLongerPending, NodeDeleted, Pending};
    use super::*;

    const NO_REPLY: u16 = 0;

    fn error(code: u16) -> ApiError {
        if code == NO_REPLY { ApiError::transport(anyhow::anyhow!("no reply")) } else { ApiError::status(code, b"") }
    }

    /// Posts of version 1 to the node "ours" that were refused with these codes, and the last refusal.
    fn refused_with(codes: &[u16]) -> (Posts<'static>, ApiError) {
        let mut posts = Posts::new("ours", "1");
        for code in codes {
            posts.count(&error(*code));
        }
        (posts, error(*codes.last().unwrap()))
    }

    fn name(step: &Step) -> String {
        format!("{step:?}").split(' ').next().unwrap().into()
    }

    #[test]
    fn a_refused_post_is_repeated_checked_or_given_up() {
        let cases: [(&[u16], Watched, &str); 14] = [
            (&[429; 5], Pending, "Post"),
            (&[429; 6], Pending, "Unlabel"),
            (&[500; 5], Pending, "Post"),
            (&[500; 6], Pending, "ReadPod"),
            (&[NO_REPLY; 99], Pending, "Post"),
            (&[502; 99], Pending, "Post"),
            (&[504; 99], Pending, "Post"),
            (&[403], Pending, "Unlabel"),
            (&[NO_REPLY, 403], Pending, "ReadPod"),
            (&[409], Pending, "ReadPod"),
            (&[429], NodeDeleted, "Unlabel"),
            (&[NO_REPLY], NodeDeleted, "ReadPod"),
            (&[409], NodeDeleted, "ReadPod"),
            (&[NO_REPLY], NoLongerPending, "Unlabel"),
        ];
        for (codes, watched, expected) in cases {
            let (posts, refusal) = refused_with(codes);
            assert_eq!(name(&posts.after_watch(refusal, watched)), expected, "{codes:?} with {watched:?}");
        }
    }

    #[test]
    fn the_room_is_given_up_only_once_the_pod_is_known_not_to_be_there() {
        let pod = |version: &str, node: Option<&str>| {
            let pod = json!({"metadata": {"resourceVersion": version}, "spec": {"nodeName": node}});
            Ok(Some(serde_json::from_value::<Pod>(pod).unwrap()))
        };
        let cases: [(&[u16], _, _, &str); 11] = [
            (&[NO_REPLY, 409], Pending, pod("2", Some("ours")), "Bound 1"),
            (&[NO_REPLY], NodeDeleted, pod("2", Some("ours")), "Bound 1"),
            (&[409], Pending, pod("2", Some("theirs")), "Unlabel 1"),
            (&[409], Pending, pod("2", None), "Post 2"),
            (&[409], Pending, pod("1", None), "Unlabel 1"),
            (&[409], NodeDeleted, pod("2", None), "Unlabel 1"),
            (&[500; 6], Pending, pod("2", None), "Unlabel 1"),
            (&[NO_REPLY, 409], Pending, Ok(None), "Unlabel 1"),
            (&[409], Pending, Err(error(403)), "Unlabel 1"),
            (&[NO_REPLY, 409], Pending, Err(error(403)), "Post 1"),
            (&[NO_REPLY], NodeDeleted, Err(error(500)), "Post 1"),
        ];
        for (codes, watched, current, expected) in cases {
            let (mut posts, refusal) = refused_with(codes);
            let next = posts.after_read(refusal, watched, current);
            assert_eq!(format!("{} {}", name(&next), posts.resource_version), expected, "{codes:?} with {watched:?}");
        }
    }
}
