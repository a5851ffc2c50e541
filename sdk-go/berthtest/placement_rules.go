package berthtest

import (
	"cmp"
	"slices"

	"berth.dev/sdk/internal/abi"
)

// This file reads and writes a pod's affinities and spread constraints.

var operators = map[string]uint8{
	"In": abi.OperatorIn, "NotIn": abi.OperatorNotIn, "Exists": abi.OperatorExists,
	"DoesNotExist": abi.OperatorDoesNotExist, "Gt": abi.OperatorGt, "Lt": abi.OperatorLt,
}

type requirement struct {
	Key, Operator string
	Values        []string
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []requirement
}

type nodeTerm struct {
	MatchExpressions, MatchFields []requirement
	weight                        int
}

type podTerm struct {
	TopologyKey                                   string
	LabelSelector, NamespaceSelector              *selector
	Namespaces, MatchLabelKeys, MismatchLabelKeys []string
	kind                                          uint8
	weight                                        int
}

type podAffinity struct {
	Required  []podTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	Preferred []struct {
		Weight          int
		PodAffinityTerm podTerm
	} `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

type affinity struct {
	NodeAffinity struct {
		Required  *struct{ NodeSelectorTerms []nodeTerm } `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		Preferred []struct {
			Weight     int
			Preference nodeTerm
		} `json:"preferredDuringSchedulingIgnoredDuringExecution"`
	}
	PodAffinity, PodAntiAffinity podAffinity
}

type spreadConstraint struct {
	TopologyKey, WhenUnsatisfiable, NodeAffinityPolicy, NodeTaintsPolicy string
	MaxSkew, MinDomains                                                  int
	LabelSelector                                                        *selector
	MatchLabelKeys                                                       []string
}

// withLabelKeys adds a requirement on the pod's own value of each key, unless the API server has added it already.
func (s *selector) withLabelKeys(keys []string, operator string, pod *manifest) *selector {
	if s == nil {
		return nil
	}
	merged := &selector{s.MatchLabels, slices.Clone(s.MatchExpressions)}
	for _, key := range keys {
		isMerged := func(it requirement) bool { return it.Key == key && it.Operator == operator }
		if value, found := pod.Metadata.Labels[key]; found && !slices.ContainsFunc(s.MatchExpressions, isMerged) {
			merged.MatchExpressions = append(merged.MatchExpressions, requirement{key, operator, []string{value}})
		}
	}
	return merged
}

func (p podAffinity) terms(required, preferred uint8) (terms []podTerm) {
	for _, term := range p.Required {
		term.kind = required
		terms = append(terms, term)
	}
	for _, it := range p.Preferred {
		it.PodAffinityTerm.kind, it.PodAffinityTerm.weight = preferred, it.Weight
		terms = append(terms, it.PodAffinityTerm)
	}
	return terms
}

// podTerms gives the pod's terms of inter-pod affinity, with their label keys and default namespace filled in.
func podTerms(pod *manifest) []podTerm {
	own := pod.Spec.Affinity
	terms := slices.Concat(
		own.PodAffinity.terms(abi.AffinityKindRequiredAffinity, abi.AffinityKindPreferredAffinity),
		own.PodAntiAffinity.terms(abi.AffinityKindRequiredAntiAffinity, abi.AffinityKindPreferredAntiAffinity),
	)
	for i := range terms {
		term := &terms[i]
		term.LabelSelector = term.LabelSelector.withLabelKeys(term.MatchLabelKeys, "In", pod)
		term.LabelSelector = term.LabelSelector.withLabelKeys(term.MismatchLabelKeys, "NotIn", pod)
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{pod.Metadata.Namespace}
		}
	}
	return terms
}

// placementRules writes into the PodDetail at a place.
func (a *archive) placementRules(at int, pod *manifest) {
	nodes := pod.Spec.Affinity.NodeAffinity
	if nodes.Required != nil {
		option := at + abi.PodDetailRequiredNodeAffinity
		a.flag(option, true)
		vec(a, option+abi.OptionValue, abi.NodeSelectorTermSize, nodes.Required.NodeSelectorTerms, a.nodeTerm)
	}
	var preferred []nodeTerm
	for _, it := range nodes.Preferred {
		it.Preference.weight = it.Weight
		preferred = append(preferred, it.Preference)
	}
	vec(a, at+abi.PodDetailPreferredNodeAffinity, abi.NodeSelectorTermSize, preferred, a.nodeTerm)
	vec(a, at+abi.PodDetailAffinityTerms, abi.AffinityTermSize, podTerms(pod), a.podTerm)

	constraints := pod.Spec.TopologySpreadConstraints
	vec(a, at+abi.PodDetailSpreadConstraints, abi.SpreadConstraintSize, constraints, func(at int, it spreadConstraint) {
		a.str(at+abi.SpreadConstraintTopologyKey, it.TopologyKey)
		a.selector(at+abi.SpreadConstraintSelector, it.LabelSelector.withLabelKeys(it.MatchLabelKeys, "In", pod))
		a.u32(at+abi.SpreadConstraintMaxSkew, it.MaxSkew)
		a.u32(at+abi.SpreadConstraintMinDomains, cmp.Or(it.MinDomains, 1))
		a.flag(at+abi.SpreadConstraintIsRequired, it.WhenUnsatisfiable == "DoNotSchedule")
		a.flag(at+abi.SpreadConstraintHonorsNodeAffinity, it.NodeAffinityPolicy != "Ignore")
		a.flag(at+abi.SpreadConstraintHonorsTaints, it.NodeTaintsPolicy == "Honor")
	})
}

func (a *archive) nodeTerm(at int, it nodeTerm) {
	a.requirements(at+abi.NodeSelectorTermMatchExpressions, it.MatchExpressions)
	a.requirements(at+abi.NodeSelectorTermMatchFields, it.MatchFields)
	a.u32(at+abi.NodeSelectorTermWeight, it.weight)
}

func (a *archive) podTerm(at int, it podTerm) {
	a.str(at+abi.AffinityTermTopologyKey, it.TopologyKey)
	vec(a, at+abi.AffinityTermNamespaces, abi.StrSize, it.Namespaces, a.str)
	a.selector(at+abi.AffinityTermNamespaceSelector, it.NamespaceSelector)
	a.selector(at+abi.AffinityTermSelector, it.LabelSelector)
	a.u32(at+abi.AffinityTermWeight, it.weight)
	a.u8(at+abi.AffinityTermKind, it.kind)
}

// selector writes an optional selector, with its matchLabels as In requirements.
func (a *archive) selector(at int, it *selector) {
	if it == nil {
		return
	}
	var all []requirement
	for _, key := range sortedKeys(it.MatchLabels) {
		all = append(all, requirement{key, "In", []string{it.MatchLabels[key]}})
	}
	a.flag(at, true)
	a.requirements(at+abi.OptionValue, append(all, it.MatchExpressions...))
}

func (a *archive) requirements(at int, all []requirement) {
	vec(a, at, abi.RequirementSize, all, func(at int, it requirement) {
		a.str(at+abi.RequirementKey, it.Key)
		a.u8(at+abi.RequirementOperator, operators[it.Operator])
		vec(a, at+abi.RequirementValues, abi.StrSize, it.Values, a.str)
	})
}
