//! What the host shares with the guest.

use rkyv::{Archive, Deserialize, Serialize};

/// Declares structs that borrow from JSON, and whose absent fields are empty.
#[macro_export]
macro_rules! borrowed {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(serde::Deserialize, Default)]
        #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
        struct $name<'a> { $($field: $type),* })*
    };
}

/// Amounts of resources, with CPU in millicores.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Default)]
pub struct Amounts {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
}

#[cfg(target_arch = "wasm32")]
impl Amounts {
    pub(crate) fn add(&mut self, resource: &[u8], quantity: &[u8]) {
        let parsed = || str::from_utf8(quantity).unwrap().parse::<berth_abi::Quantity>().unwrap();
        match resource {
            b"cpu" => self.cpu += parsed().millis(),
            b"memory" => self.memory += parsed().units(),
            b"pods" => self.pods += parsed().units(),
            _ => {}
        }
    }
}

/// What is `None` matches anything.
#[derive(Archive, Serialize, Deserialize)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<String>,
}

impl Toleration {
    /// From the fields of the Kubernetes type.
    pub fn new(key: &str, operator: &str, value: &str, effect: &str) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Self { key: given(key), value: (operator != "Exists").then(|| value.to_owned()), effect: given(effect) }
    }

    #[cfg(target_arch = "wasm32")]
    pub(crate) fn tolerates(&self, taint: [&[u8]; 3]) -> bool {
        let own = [&self.key, &self.value, &self.effect];
        own.into_iter().zip(taint).all(|(own, theirs)| own.as_ref().is_none_or(|own| own.as_bytes() == theirs))
    }
}

/// What the logic needs of the pod. Every strategy decodes it once per cycle.
#[derive(Archive, Serialize, Deserialize, Default)]
pub struct PodNeeds {
    pub selector: Vec<(String, String)>,
    pub tolerations: Vec<Toleration>,
    pub requests: Amounts,
}

/// The typed fields that the mapped snapshot keeps of a node, already parsed.
#[derive(Archive, Serialize)]
pub struct NodeRecord {
    pub name: String,
    pub unschedulable: bool,
    pub allocatable: Amounts,
    pub labels: Vec<(String, String)>,
    pub annotations: Vec<(String, String)>,
    pub conditions: Vec<(String, String)>,
    /// Key, value and effect.
    pub taints: Vec<[String; 3]>,
    pub images: Vec<(String, i64)>,
}

/// What precedes a node's bytes: four 64-bit numbers.
pub const NODE_HEAD: usize = 32;

/// Appends a node. Its requested totals travel beside it, so a bind encodes nothing again.
pub fn put_node(out: &mut Vec<u8>, requested: Amounts, bytes: &[u8]) {
    out.extend_from_slice(
        [bytes.len() as i64, requested.cpu, requested.memory, requested.pods].map(i64::to_le_bytes).as_flattened(),
    );
    out.extend_from_slice(bytes);
    out.resize(out.len().next_multiple_of(8), 0);
}
