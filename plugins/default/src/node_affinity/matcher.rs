//! Node selector terms in a compiled form, which compares numbers instead of text.

use berth_sdk::{Cluster, LabelKey, LabelValue, Node, Operator, OwnedNodeSelectorTerm, OwnedRequirement, Pod};

/// One requirement. Each `bool` is the outcome that passes.
enum Test {
    OneOf(LabelKey, Vec<LabelValue>, bool),
    Has(LabelKey, bool),
    Compares(LabelKey, Operator, Vec<String>),
    IsNode(Option<usize>, bool),
    Constant(bool),
}

impl Test {
    fn label(cluster: Cluster, requirement: &OwnedRequirement) -> Self {
        let key = cluster.label_key(&requirement.key);
        let operator = requirement.operator;
        match operator {
            Operator::In | Operator::NotIn => {
                let values = requirement.values.iter().filter_map(|value| cluster.label_value(value));
                Self::OneOf(key, values.collect(), operator == Operator::In)
            }
            Operator::Exists | Operator::DoesNotExist => Self::Has(key, operator == Operator::Exists),
            Operator::Gt | Operator::Lt => Self::Compares(key, operator, requirement.values.clone()),
        }
    }

    fn field(cluster: Cluster, requirement: &OwnedRequirement) -> Self {
        if requirement.key != OwnedNodeSelectorTerm::NAME_FIELD {
            // Every other field reads as empty.
            return Self::Constant(requirement.allows(Some("")));
        }
        let node = requirement.values.first().and_then(|name| cluster.node(name));
        Self::IsNode(node.map(|node| node.index()), requirement.operator == Operator::In)
    }

    #[inline]
    fn passes(&self, node: Node) -> bool {
        match self {
            Self::OneOf(key, values, wanted) => node.value_of(key).is_some_and(|it| values.contains(&it)) == *wanted,
            Self::Has(key, wanted) => node.value_of(key).is_some() == *wanted,
            Self::Compares(key, operator, bound) => operator.matches(node.label_of(key), bound.iter().map(|it| &**it)),
            Self::IsNode(index, wanted) => (Some(node.index()) == *index) == *wanted,
            Self::Constant(outcome) => *outcome,
        }
    }
}

/// Tests that must all pass. They hold for one node generation.
#[derive(Default)]
pub struct Tests(Vec<Test>);

impl Tests {
    /// `None` for an empty term, which matches no node.
    pub fn compile(cluster: Cluster, term: &OwnedNodeSelectorTerm) -> Option<Self> {
        let labels = term.match_expressions.iter().map(|requirement| Test::label(cluster, requirement));
        let fields = term.match_fields.iter().map(|requirement| Test::field(cluster, requirement));
        (!term.is_empty()).then(|| Self(labels.chain(fields).collect()))
    }

    #[inline]
    pub fn pass(&self, node: Node) -> bool {
        self.0.iter().all(|test| test.passes(node))
    }
}

/// A node selector and required node affinity. The default matches every node.
#[derive(Default)]
pub struct Matcher {
    all: Tests,
    any: Option<Vec<Tests>>,
}

impl Matcher {
    pub fn of_terms(cluster: Cluster, terms: &[OwnedNodeSelectorTerm]) -> Self {
        Self {
            all: Tests::default(),
            any: Some(terms.iter().filter_map(|term| Tests::compile(cluster, term)).collect()),
        }
    }

    pub fn of_pod(cluster: Cluster, pod: Pod) -> Self {
        let all =
            pod.node_selector().iter().map(|(key, value)| Test::label(cluster, &OwnedRequirement::equals(key, value)));
        // An invalid term matches no node, and the others still count.
        let any = pod.required_node_affinity().map(|terms| {
            let valid = terms.iter().map(OwnedNodeSelectorTerm::from).filter(|term| term.check().is_ok());
            valid.filter_map(|term| Tests::compile(cluster, &term)).collect()
        });
        Self { all: Tests(all.collect()), any }
    }

    pub fn is_unrestricted(&self) -> bool {
        self.all.0.is_empty() && self.any.is_none()
    }

    #[inline]
    pub fn matches(&self, node: Node) -> bool {
        self.all.pass(node) && self.any.as_ref().is_none_or(|terms| terms.iter().any(|term| term.pass(node)))
    }
}
