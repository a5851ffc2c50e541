package berth

import (
	"iter"
	"strconv"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// LabelSelector is a label selector, with matchLabels turned into In requirements.
type LabelSelector struct{ at mem.Ptr }

func selectorAt(option mem.Ptr) (LabelSelector, bool) {
	return LabelSelector{option.Add(abi.OptionValue)}, option.Bool(0)
}

// Requirements must all hold. With none, everything matches.
func (s LabelSelector) Requirements() List[Requirement] {
	return vecAt[Requirement](s.at, abi.RequirementSize)
}

// Matches reports whether the labels meet every requirement.
func (s LabelSelector) Matches(labels Labels) bool {
	for requirement := range s.Requirements().All() {
		if !requirement.Matches(labels) {
			return false
		}
	}
	return true
}

// Requirement is one condition on one label.
type Requirement struct{ at mem.Ptr }

// Key is the label's key.
func (r Requirement) Key() string { return r.at.Str(abi.RequirementKey) }

// Operator is the comparison.
func (r Requirement) Operator() Operator { return Operator(r.at.U8(abi.RequirementOperator)) }

// Values yields the values compared with.
func (r Requirement) Values() iter.Seq[string] { return stringsAt(r.at.Add(abi.RequirementValues)) }

// Matches reports whether the labels meet the requirement.
func (r Requirement) Matches(labels Labels) bool { return r.Allows(labels.Lookup(r.Key())) }

// Allows reports whether a label with this value, or its absence, meets it.
func (r Requirement) Allows(label string, exists bool) bool {
	switch r.Operator() {
	case OpIn:
		return exists && r.lists(label)
	case OpNotIn:
		return !exists || !r.lists(label)
	case OpExists:
		return exists
	case OpDoesNotExist:
		return !exists
	}
	for value := range r.Values() {
		number, labelErr := strconv.ParseInt(label, 10, 64)
		bound, boundErr := strconv.ParseInt(value, 10, 64)
		return labelErr == nil && boundErr == nil && number != bound && (number > bound) == (r.Operator() == OpGt)
	}
	return false
}

func (r Requirement) lists(label string) bool {
	for value := range r.Values() {
		if value == label {
			return true
		}
	}
	return false
}
