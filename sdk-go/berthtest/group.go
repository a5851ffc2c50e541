package berthtest

import (
	"slices"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// Group is what FormGroup gave.
type Group struct {
	Name string
	// Members are UIDs.
	Members []string
	Needed  int
	// Domains has the names of each domain's nodes, or none for a domain that is everywhere.
	Domains [][]string
}

// formedGroup adds what only Schedule needs.
type formedGroup struct {
	Group
	timeout time.Duration
}

func formGroup(c *podCycle) (*formedGroup, berth.Status) {
	answer := c.ask(question{hook: abi.HookFormGroup})
	name := answer.Output.First(abi.TagGroup)
	if name == nil || stops(answer.status) {
		return nil, answer.status
	}
	group := Group{Name: string(name), Members: answer.texts(abi.TagMember), Needed: int(answer.Values[0])}
	for _, uid := range group.Members {
		member := withUID(c.harness.ofKind("Pod"), uid)
		if member == nil || member.Metadata.Namespace != c.pod.Metadata.Namespace {
			return nil, berth.NewStatus(berth.Error, "its group has a member that is not in the pod's namespace")
		}
	}
	if !slices.Contains(group.Members, c.pod.Metadata.UID) {
		return nil, berth.NewStatus(berth.Error, "its group lacks the pod that it was asked about")
	}
	nodes := c.harness.nodeNames()
	for domain := range answer.Output.Tagged(abi.TagDomain) {
		var names []string
		for _, index := range indexes(domain[1]) {
			names = append(names, nodes[index])
		}
		group.Domains = append(group.Domains, names)
	}
	return &formedGroup{group, time.Duration(answer.Values[1]) * time.Millisecond}, answer.status
}
