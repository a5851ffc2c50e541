//! The selectors of storage objects, copied out of their documents.

use berth_sdk::{Node, Operator, Value};
use rustc_hash::FxHashMap;

use super::objects::text;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

impl Requirement {
    pub fn one_of<'v>(key: &str, values: impl IntoIterator<Item = &'v str>) -> Self {
        Self { key: key.into(), operator: Operator::In, values: values.into_iter().map(String::from).collect() }
    }

    fn from_values(expression: Value) -> Self {
        Self::one_of(text(expression.get("key")), expression.get("values").items().map(text))
    }

    fn from_expression(expression: Value) -> Option<Self> {
        let operator = match (text(expression.get("operator")), expression.get("values").items().len()) {
            ("In", 1..) => Operator::In,
            ("NotIn", 1..) => Operator::NotIn,
            ("Exists", 0) => Operator::Exists,
            ("DoesNotExist", 0) => Operator::DoesNotExist,
            ("Gt", 1) => Operator::Gt,
            ("Lt", 1) => Operator::Lt,
            _ => return None,
        };
        Some(Self { operator, ..Self::from_values(expression) })
    }
}

/// Terms, of which one must hold in full.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Vec<Requirement>>);

fn expressions(term: Value) -> Option<Vec<Requirement>> {
    term.get("matchExpressions").items().map(Requirement::from_expression).collect()
}

impl Selector {
    pub fn everything() -> Self {
        Self(vec![Vec::new()])
    }

    /// A label selector; `None` if it is malformed.
    pub fn from_label_selector(selector: Value) -> Option<Self> {
        let mut term = expressions(selector)?;
        term.extend(selector.get("matchLabels").fields().map(|(key, value)| Requirement::one_of(key, [text(value)])));
        Some(Self(vec![term]))
    }

    /// A volume's `nodeAffinity`. kube-scheduler shows it only labels, so `matchFields` always holds.
    pub fn from_node_affinity(affinity: Value) -> Self {
        let required = affinity.get("required");
        if required.is_null() {
            return Self::everything();
        }
        let terms = required.get("nodeSelectorTerms").items().filter_map(|term| {
            expressions(term).filter(|parsed| !parsed.is_empty() || !term.get("matchFields").at(0).is_null())
        });
        Self(terms.collect())
    }

    /// A StorageClass's `allowedTopologies`.
    pub fn from_topologies(topologies: Value) -> Self {
        if topologies.at(0).is_null() {
            return Self::everything();
        }
        let term =
            |term: Value| Vec::from_iter(term.get("matchLabelExpressions").items().map(Requirement::from_values));
        Self(topologies.items().map(term).filter(|term| !term.is_empty()).collect())
    }

    pub fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        let holds = |it: &Requirement| it.operator.matches(label(&it.key), it.values.iter().map(String::as_str));
        self.0.iter().any(|term| term.iter().all(holds))
    }

    pub fn selects(&self, node: Node) -> bool {
        self.matches(|key| node.label(key))
    }
}

/// Items that each select some nodes, filed by label so that a node meets few but its own.
pub struct ByNode<T> {
    items: Vec<(Selector, T)>,
    /// Positions in `items`, ascending, by the key and value of one `In` requirement of each term.
    filed: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    unfiled: Vec<usize>,
}

impl<T> ByNode<T> {
    /// Keeps the first `most` items of each distinct selector.
    pub fn new(items: impl IntoIterator<Item = (Selector, T)>, most: usize) -> Self {
        let mut index = Self { items: items.into_iter().collect(), filed: FxHashMap::default(), unfiled: Vec::new() };
        let mut seen = FxHashMap::<&Selector, usize>::default();
        for (position, (selector, _)) in index.items.iter().enumerate() {
            if *seen.entry(selector).and_modify(|count| *count += 1).or_insert(1) > most {
                continue;
            }
            for term in &selector.0 {
                // The emptiest list is likely a node's own, rather than its zone's.
                let crowd = |it: &&Requirement| -> usize {
                    it.values.iter().filter_map(|value| index.filed.get(&it.key)?.get(value)).map(Vec::len).sum()
                };
                let Some(chosen) = term.iter().filter(|it| it.operator == Operator::In).min_by_key(crowd) else {
                    index.unfiled.push(position);
                    continue;
                };
                let lists = index.filed.entry(chosen.key.clone()).or_default();
                chosen.values.iter().for_each(|value| lists.entry(value.clone()).or_default().push(position));
            }
        }
        index
    }

    /// The earliest wanted item that selects the node.
    pub fn first(&self, node: Node, wanted: impl Fn(&T) -> bool) -> Option<&T> {
        let lists = self.filed.iter().filter_map(|(key, lists)| lists.get(node.label(key)?)).chain([&self.unfiled]);
        let fits = |position: &usize| {
            let (selector, item) = self.items.get(*position)?;
            (wanted(item) && selector.selects(node)).then_some((*position, item))
        };
        let firsts = lists.filter_map(|list| list.iter().find_map(fits));
        firsts.min_by_key(|(position, _)| *position).map(|(_, item)| item)
    }
}
