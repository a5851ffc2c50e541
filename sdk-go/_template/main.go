package main

import (
	"cmp"

	berth "berth.dev/sdk"
)

// SameLabel keeps a pod on the nodes that have the same value of a label, by default `team`.
type SameLabel struct{ label string }

// Config is guestConfig.
type Config struct {
	Label string `json:"label"`
}

func New(config Config) (*SameLabel, error) {
	return &SameLabel{label: cmp.Or(config.Label, "team")}, nil
}

func (s *SameLabel) Filter(cycle *berth.Cycle, pod berth.Pod, node berth.Node) berth.Status {
	wanted, isLabelled := pod.Labels().Lookup(s.label)
	if !isLabelled {
		return berth.Status{}
	}
	if value, found := node.LookupLabel(s.label); !found || value != wanted {
		return berth.NewStatus(berth.UnschedulableAndUnresolvable, "node(s) didn't share the pod's label")
	}
	return berth.Status{}
}

func init() { berth.Register(New, berth.Needs{}) }

func main() { berth.Main() }
