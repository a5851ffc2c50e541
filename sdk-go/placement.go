package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// NodeSelectorTerm is one term of a node affinity.
type NodeSelectorTerm struct{ at mem.Ptr }

// MatchExpressions are requirements on the node's labels.
func (n NodeSelectorTerm) MatchExpressions() List[Requirement] {
	return vecAt[Requirement](n.at.Add(abi.NodeSelectorTermMatchExpressions), abi.RequirementSize)
}

// MatchFields are requirements on the node's fields, of which only metadata.name exists.
func (n NodeSelectorTerm) MatchFields() List[Requirement] {
	return vecAt[Requirement](n.at.Add(abi.NodeSelectorTermMatchFields), abi.RequirementSize)
}

// Weight is the weight of a preferred term, and 0 for a required one.
func (n NodeSelectorTerm) Weight() int32 { return n.at.I32(abi.NodeSelectorTermWeight) }

// AffinityTerm is a term of inter-pod affinity or anti-affinity.
type AffinityTerm struct{ at mem.Ptr }

// Kind is the list that the term comes from.
func (a AffinityTerm) Kind() AffinityKind { return AffinityKind(a.at.U8(abi.AffinityTermKind)) }

// TopologyKey is the node label that defines a domain.
func (a AffinityTerm) TopologyKey() string { return a.at.Str(abi.AffinityTermTopologyKey) }

// Weight is the weight of a preferred term, and 0 for a required one.
func (a AffinityTerm) Weight() int32 { return a.at.I32(abi.AffinityTermWeight) }

// Namespaces yields the namespaces that the term names, or the pod's own if the term has neither names nor a selector.
func (a AffinityTerm) Namespaces() iter.Seq[string] {
	return stringsAt(a.at.Add(abi.AffinityTermNamespaces))
}

// NamespaceSelector selects further namespaces, if the term has such a selector.
func (a AffinityTerm) NamespaceSelector() (LabelSelector, bool) {
	return selectorAt(a.at.Add(abi.AffinityTermNamespaceSelector))
}

// Selector selects pods, with matchLabelKeys and mismatchLabelKeys merged in. Without a selector, no pod matches.
func (a AffinityTerm) Selector() (LabelSelector, bool) {
	return selectorAt(a.at.Add(abi.AffinityTermSelector))
}

// SpreadConstraint is a topology spread constraint.
type SpreadConstraint struct{ at mem.Ptr }

// TopologyKey is the node label that defines a domain.
func (s SpreadConstraint) TopologyKey() string { return s.at.Str(abi.SpreadConstraintTopologyKey) }

// MaxSkew is maxSkew.
func (s SpreadConstraint) MaxSkew() int32 { return s.at.I32(abi.SpreadConstraintMaxSkew) }

// MinDomains is minDomains, 1 when unset.
func (s SpreadConstraint) MinDomains() int32 { return s.at.I32(abi.SpreadConstraintMinDomains) }

// IsRequired reports whether whenUnsatisfiable is DoNotSchedule.
func (s SpreadConstraint) IsRequired() bool { return s.at.Bool(abi.SpreadConstraintIsRequired) }

// HonorsNodeAffinity reports whether nodeAffinityPolicy is Honor.
func (s SpreadConstraint) HonorsNodeAffinity() bool {
	return s.at.Bool(abi.SpreadConstraintHonorsNodeAffinity)
}

// HonorsTaints reports whether nodeTaintsPolicy is Honor.
func (s SpreadConstraint) HonorsTaints() bool { return s.at.Bool(abi.SpreadConstraintHonorsTaints) }

// Selector selects pods, with matchLabelKeys merged in. Without a selector, no pod matches.
func (s SpreadConstraint) Selector() (LabelSelector, bool) {
	return selectorAt(s.at.Add(abi.SpreadConstraintSelector))
}
