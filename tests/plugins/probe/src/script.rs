//! The steps of a script. Those that start with `say` log a line that starts with `=`.

use std::hint::black_box;
use std::time::Duration;

use berth_sdk::{Cycle, EventType, Hook, Kind, Level, Status};

pub const CONFIG_MAPS: Kind = Kind::new("v1", "ConfigMap", "configmaps");
pub const WIDGETS: Kind = Kind::new("example.com/v1", "Widget", "widgets");

#[derive(Clone, Default)]
pub struct State {
    /// The hooks that have been given this state to change.
    pub trail: Vec<Hook>,
    /// The placed pods in the whole cluster that have the label `counted`.
    pub counted: Vec<String>,
}

/// One call of a hook, or one node's share of it.
pub struct Visit<'a> {
    pub cycle: &'a Cycle<'a>,
    pub state: &'a State,
    pub node: &'a str,
    /// The score, or the first part of the sort key.
    pub value: i64,
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is not a number"))
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

impl Visit<'_> {
    pub fn run(&mut self, hook: Hook, script: &str) -> Option<Status> {
        let rules = script.split(';').filter_map(|rule| rule.trim().strip_prefix(hook.name())?.strip_prefix(':'));
        for rule in rules {
            for step in rule.split(',') {
                let words = Vec::from_iter(step.split(' ').filter(|word| !word.is_empty()));
                match (self.guard(&words), status(&words)) {
                    (Some(true), _) => {}
                    (Some(false), _) => break,
                    (None, Some(status)) => return Some(status),
                    (None, None) => self.act(&words),
                }
            }
        }
        None
    }

    fn field(&self, kind: &str, name: &str, path: &str) -> Option<&str> {
        let objects = self.cycle.cluster().objects(if kind == "widget" { WIDGETS } else { CONFIG_MAPS });
        objects.get("default", name)?.document().path(path).as_str()
    }

    fn guard(&self, words: &[&str]) -> Option<bool> {
        Some(match *words {
            ["not", ..] => !self.guard(&words[1..])?,
            ["on", node] => self.node == node,
            ["labelled", key] => self.cycle.cluster().node(self.node)?.label(key).is_some(),
            ["stored", key] => self.cycle.store().get(key).is_some(),
            ["counted", least] => self.state.counted.len() >= number(least),
            ["field", kind, name, path, value] => self.field(kind, name, path) == Some(value),
            _ => return None,
        })
    }

    fn act(&mut self, words: &[&str]) {
        let cycle = self.cycle;
        let pod = |name: &str| cycle.cluster().pod("default", name).unwrap_or_else(|| panic!("no pod is named {name}"));
        let say = |text: &str| cycle.log(Level::Info, format_args!("= {text}"));
        let say_bytes = |bytes: Option<&[u8]>| say(&String::from_utf8_lossy(bytes.unwrap_or(b"nothing")));
        match *words {
            ["value", value] => self.value = number(value),
            ["limit", ref nodes @ ..] => cycle.limit_to_nodes(nodes.iter().copied()),
            ["nominate", node, ref victims @ ..] => cycle.nominate(node, victims.iter().map(|name| pod(name))),
            ["allow", name] => cycle.allow(pod(name)),
            ["reject", name] => cycle.reject(pod(name), "sent back"),
            ["activate", name] => cycle.activate(pod(name)),
            ["retry", millis] => cycle.retry_after(Duration::from_millis(number(millis))),
            ["store", key, value] => cycle.store_set(key, value.as_bytes()),
            ["unstore", key] => cycle.store_remove(key),
            ["note", key, value] => cycle.leave_note(key, value.as_bytes()),
            ["label", key, value] => cycle.label_pod(key, value),
            ["annotate", key, value] => cycle.annotate_pod(key, value),
            ["event", reason, text] => cycle.event(EventType::Warning, reason, text),

            ["say-stored", key] => say_bytes(cycle.store().get(key)),
            ["say-note", author, key] => say_bytes(cycle.note(author, key)),
            ["say-field", kind, name, path] => say(self.field(kind, name, path).unwrap_or("nothing")),
            ["say-own", path] => say(cycle.pod().document().path(path).as_str().unwrap_or("nothing")),
            ["say-waiting"] => say(&Vec::from_iter(cycle.cluster().waiting_pods().map(|pod| pod.name())).join(" ")),
            ["say-trail"] => say(&Vec::from_iter(self.state.trail.iter().map(|hook| hook.name())).join(" ")),
            ["say-counted"] => say(&self.state.counted.join(" ")),
            ["say-time"] => say(&cycle.now().to_string()),

            ["panic", text] => panic!("{text}"),
            ["spin", turns] => (0..number::<u64>(turns)).for_each(|turn| _ = black_box(turn)),
            ["loop"] => (0..u64::MAX).for_each(|turn| _ = black_box(turn)),
            ["recurse"] => _ = black_box(recurse(0)),
            ["grow"] => (0..u64::MAX).for_each(|_| std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)))),
            ["flood-logs"] => (0..20_000).for_each(|_| cycle.log(Level::Info, "flood")),
            ["flood-events"] => (0..20_000).for_each(|_| cycle.event(EventType::Normal, "Flood", "flood")),
            ["flood-notes"] => (0..10).for_each(|_| cycle.leave_note("flood", &[0; 60_000])),
            ["fill-store", keys, bytes] => {
                let (name, value) = (cycle.pod().name(), vec![0; number(bytes)]);
                (0..number::<u32>(keys)).for_each(|key| cycle.store_set(&format!("{name}-{key}"), &value));
            }
            _ => panic!("unknown step {words:?}"),
        }
    }
}

fn status(words: &[&str]) -> Option<Status> {
    Some(match *words {
        ["success"] => Status::SUCCESS,
        ["skip"] => Status::SKIP,
        ["wait", millis] => Status::wait(Duration::from_millis(number(millis))),
        ["unschedulable", ref text @ ..] => Status::unschedulable(text.join(" ")),
        ["unresolvable", ref text @ ..] => Status::unresolvable(text.join(" ")),
        ["error", ref text @ ..] => Status::error(text.join(" ")),
        _ => return None,
    })
}
