//! The `berth` custom section, in which a guest says what it implements and reads:
//!
//! ```text
//! abi 1
//! hook Filter
//! event NODE_LABELS
//! read v1 ConfigMap configmaps
//! may-read v1 Service services
//! writes example.com/v1 Widget widgets
//! needs EvictAnyPriority
//! uses GroupParts
//! with devices
//! without pod-document
//! ```

use std::fmt;

use bitflags::Flags;

use crate::hook::{Events, Hook, Hooks, Kind};

/// The newest guest ABI. A host runs guests of this version and of every earlier one.
pub const ABI_VERSION: u32 = 1;
/// The custom section's name.
pub const SECTION: &str = "berth";
/// The most kinds that one plugin may read.
pub const MAX_READS: usize = 32;
/// The grant that lets a plugin choose victims of any priority.
pub const EVICT_ANY_PRIORITY: &str = "EvictAnyPriority";

/// A request that an older Berth would skip, with a wrong result. That Berth refuses a plugin which names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ability {
    /// Groups whose members do not all share one domain.
    GroupParts,
    /// A limit on the devices that a pod may get.
    DeviceLimits,
    /// Finding the pods of a gang, and making them a quorum.
    Gangs,
    /// The revisions of all the objects of a kind and of all nodes, and the latest changes to a kind.
    Revisions,
}

impl Ability {
    const ALL: [Self; 4] = [Self::GroupParts, Self::DeviceLimits, Self::Gangs, Self::Revisions];

    const fn name(self) -> &'static str {
        match self {
            Self::GroupParts => "GroupParts",
            Self::DeviceLimits => "DeviceLimits",
            Self::Gangs => "Gangs",
            Self::Revisions => "Revisions",
        }
    }
}

/// An owned [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OwnedKind {
    pub api_version: String,
    pub kind: String,
    pub resource: String,
}

impl OwnedKind {
    pub fn as_kind(&self) -> Kind<'_> {
        Kind::new(&self.api_version, &self.kind, &self.resource)
    }

    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

impl From<Kind<'_>> for OwnedKind {
    fn from(kind: Kind<'_>) -> Self {
        Self { api_version: kind.api_version.into(), kind: kind.kind.into(), resource: kind.resource.into() }
    }
}

/// What a plugin implements and reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    pub abi: u32,
    pub hooks: Hooks,
    pub events: Events,
    pub reads: Vec<OwnedKind>,
    /// The kinds among `reads` that the plugin can do without.
    pub optional_reads: Vec<OwnedKind>,
    /// The kinds among `reads` whose status the plugin sets.
    pub writes: Vec<OwnedKind>,
    /// The plugin needs the grant [`EVICT_ANY_PRIORITY`].
    pub evicts_any_priority: bool,
    /// The plugin reads only the typed fields of the pod being placed.
    pub omits_pod_document: bool,
    /// The plugin reads the nodes' devices, and which of them each of the pod's requests accepts.
    pub reads_devices: bool,
    /// The plugin must know of each binding at once. It says so with its config, and not in its section.
    pub counts_pods: bool,
}

/// What a guest declares beside its hooks, events and kinds.
#[derive(Clone, Copy)]
pub struct Needs<'a> {
    pub optional_reads: &'a [Kind<'a>],
    pub writes: &'a [Kind<'a>],
    pub abilities: &'a [Ability],
    pub evict_any_priority: bool,
    pub pod_document: bool,
    pub devices: bool,
}

/// Why a declaration is refused.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidDeclaration(String);

impl fmt::Display for InvalidDeclaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidDeclaration {}

impl Declaration {
    pub fn parse(section: &[u8]) -> Result<Self, InvalidDeclaration> {
        Self::parse_lines(&String::from_utf8_lossy(section)).map_err(InvalidDeclaration)
    }

    fn parse_lines(text: &str) -> Result<Self, String> {
        // C string literals end in a NUL, and linkers pad with them.
        let mut lines = text.split(['\n', '\0']).map(str::trim).filter(|line| !line.is_empty());
        let abi = lines.next().and_then(|line| line.strip_prefix("abi ")?.parse().ok());
        let abi = abi.ok_or("the declaration does not start with an `abi` line")?;
        if !(1..=ABI_VERSION).contains(&abi) {
            return Err(format!("it needs guest ABI {abi}, and this release knows up to {ABI_VERSION}"));
        }
        let mut declaration = Self { abi, ..Self::default() };
        for line in lines {
            let unknown =
                || format!("the declaration has an unknown line: {:?}", line.chars().take(80).collect::<String>());
            match line.splitn(5, ' ').collect::<Vec<_>>()[..] {
                ["hook", name] => {
                    let hook = Hook::ALL.iter().find(|hook| hook.spec().is_declared() && hook.name() == name);
                    declaration.hooks = declaration.hooks.with(*hook.ok_or_else(unknown)?);
                }
                ["event", name] => declaration.events |= Events::from_name(name).ok_or_else(unknown)?,
                ["read", api_version, kind, resource] => {
                    let read = Kind::new(api_version, kind, resource).into();
                    declaration.optional_reads.retain(|optional| *optional != read);
                    declaration.add_read(read)?;
                }
                ["may-read", api_version, kind, resource] => {
                    let read: OwnedKind = Kind::new(api_version, kind, resource).into();
                    if !declaration.reads.contains(&read) {
                        declaration.optional_reads.push(read.clone());
                    }
                    declaration.add_read(read)?;
                }
                ["writes", api_version, kind, resource] => {
                    declaration.add_write(Kind::new(api_version, kind, resource).into())?;
                }
                ["needs", EVICT_ANY_PRIORITY] => declaration.evicts_any_priority = true,
                ["uses", name] if Ability::ALL.iter().any(|ability| ability.name() == name) => {}
                ["with", "devices"] => declaration.reads_devices = true,
                ["without", "pod-document"] => declaration.omits_pod_document = true,
                _ => return Err(unknown()),
            }
        }
        if declaration.hooks == Hooks::NONE {
            return Err("it implements no hook".into());
        }
        if declaration.events.is_empty() {
            declaration.events = Events::all();
        }
        // So that the order of the lines makes no difference.
        declaration.reads.sort_by_key(|read| declaration.optional_reads.contains(read));
        Ok(declaration)
    }

    fn add_read(&mut self, read: OwnedKind) -> Result<(), String> {
        check(&read)?;
        if !self.reads.contains(&read) {
            self.reads.push(read);
        }
        if self.reads.len() > MAX_READS {
            return Err(format!("it reads more than {MAX_READS} kinds"));
        }
        Ok(())
    }

    fn add_write(&mut self, kind: OwnedKind) -> Result<(), String> {
        if !self.reads.contains(&kind) {
            return Err("a `writes` line must follow a `read` or `may-read` line for its kind".into());
        }
        if !is_custom(kind.group()) {
            return Err(format!("it asks to write the status of {}, which is no custom resource", kind.kind));
        }
        if !self.writes.contains(&kind) {
            self.writes.push(kind);
        }
        Ok(())
    }

    /// The kinds without which the plugin cannot judge any pod.
    pub fn required_reads(&self) -> impl Iterator<Item = &OwnedKind> {
        self.reads.iter().filter(|read| !self.optional_reads.contains(read))
    }
}

/// Kubernetes' own groups have no dot, or are under `k8s.io` and not under its subprojects' `sigs.k8s.io`.
fn is_custom(group: &str) -> bool {
    group.contains('.') && (!group.ends_with(".k8s.io") || group.ends_with(".sigs.k8s.io"))
}

/// These names become a URL's path, so nothing in them may lead to another resource.
fn check(read: &OwnedKind) -> Result<(), String> {
    let is_name = |name: &str| {
        name.len() <= 253
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'.' || c == b'-')
    };
    let has_names = read.api_version.splitn(2, '/').all(is_name)
        && is_name(&read.kind.to_ascii_lowercase())
        && is_name(&read.resource);
    if !has_names {
        return Err("a `read` line needs an apiVersion, a kind and a lower-case plural resource".into());
    }
    if read.group().is_empty() && (read.resource == "secrets" || read.kind == "Secret") {
        return Err("it asks to read Secrets, which are never offered to plugins".into());
    }
    Ok(())
}

/// Counts every byte that is put, and keeps the first `N`.
struct Section<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Section<N> {
    const fn put(&mut self, text: &str) {
        let mut at = 0;
        while at < text.len() {
            if self.len < N {
                self.bytes[self.len] = text.as_bytes()[at];
            }
            self.len += 1;
            at += 1;
        }
    }

    const fn put_line(&mut self, words: &[&str]) {
        let mut at = 0;
        while at < words.len() {
            self.put(words[at]);
            at += 1;
            self.put(if at < words.len() { " " } else { "\n" });
        }
    }

    const fn put_kinds(&mut self, verb: &str, kinds: &[Kind<'_>]) {
        let mut at = 0;
        while at < kinds.len() {
            self.put_line(&[verb, kinds[at].api_version, kinds[at].kind, kinds[at].resource]);
            at += 1;
        }
    }
}

/// Writes a section at compile time. Call it with `N = 0` to learn the length, then with that.
pub const fn encode<const N: usize>(
    hooks: Hooks,
    events: Events,
    reads: &[Kind<'_>],
    needs: Needs,
) -> ([u8; N], usize) {
    const { assert!(ABI_VERSION == 1) };
    let mut section = Section { bytes: [0; N], len: 0 };
    section.put_line(&["abi", "1"]);
    let mut at = 0;
    while at < Hook::ALL.len() {
        if hooks.contains(Hook::ALL[at]) {
            section.put_line(&["hook", Hook::ALL[at].name()]);
        }
        at += 1;
    }
    at = 0;
    // No line means every event, those of later releases included.
    while at < Events::FLAGS.len() && !events.is_all() {
        if events.contains(*Events::FLAGS[at].value()) {
            section.put_line(&["event", Events::FLAGS[at].name()]);
        }
        at += 1;
    }
    section.put_kinds("read", reads);
    section.put_kinds("may-read", needs.optional_reads);
    section.put_kinds("writes", needs.writes);
    at = 0;
    while at < needs.abilities.len() {
        section.put_line(&["uses", needs.abilities[at].name()]);
        at += 1;
    }
    if needs.evict_any_priority {
        section.put_line(&["needs", EVICT_ANY_PRIORITY]);
    }
    if needs.devices {
        section.put_line(&["with", "devices"]);
    }
    if !needs.pod_document {
        section.put_line(&["without", "pod-document"]);
    }
    (section.bytes, section.len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_encoded_parses_back() {
        let hooks = Hooks::NONE.with(Hook::Filter).with(Hook::Permit);
        let widgets = Kind::new("example.com/v1", "Widget", "widgets");
        let needs = Needs {
            optional_reads: &[widgets],
            writes: &[widgets],
            abilities: &Ability::ALL,
            evict_any_priority: true,
            pod_document: false,
            devices: true,
        };
        let (bytes, len) = encode::<400>(hooks, Events::NODE_LABELS, &[Kind::POD], needs);
        let reads = vec![Kind::POD.into(), widgets.into()];
        let expected = Declaration {
            abi: 1,
            hooks,
            events: Events::NODE_LABELS,
            reads,
            optional_reads: vec![widgets.into()],
            writes: vec![widgets.into()],
            evicts_any_priority: true,
            omits_pod_document: true,
            reads_devices: true,
            counts_pods: false,
        };
        assert_eq!(Declaration::parse(&bytes[..len]), Ok(expected));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            ("hook Filter", "`abi` line"),
            ("abi 2\nhook Future", "guest ABI 2"),
            ("abi 1", "no hook"),
            ("abi 1\nhook Release", "unknown line"),
            ("abi 1\nhook Filter\nread v1 Secret secrets", "Secrets"),
            ("abi 1\nhook Filter\nread v1 Harmless secrets", "Secrets"),
            ("abi 1\nhook Filter\nmay-read v1 Secret secrets", "Secrets"),
            ("abi 1\nhook Filter\nneeds Everything", "unknown line"),
            ("abi 1\nhook Report\nwrites example.com/v1 Widget widgets", "must follow"),
            ("abi 1\nhook Report\nread v1 Node nodes\nwrites v1 Node nodes", "no custom resource"),
            ("abi 1\nhook Report\nread storage.k8s.io/v1 A as\nwrites storage.k8s.io/v1 A as", "no custom resource"),
            ("abi 1\nhook Filter\nuses Future", "uses Future"),
            ("abi 1\nhook Filter\nread ../api Harmless v1", "`read` line"),
            ("abi 1\nhook Filter\nread v1 Harmless namespaces/x/secrets", "`read` line"),
        ] {
            let error = Declaration::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
