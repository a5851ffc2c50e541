package berthtest

import (
	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// SortKey adds a pod to the cluster, and gives its place in the queue.
func (h *Harness) SortKey(pod any) [4]int64 {
	return h.begin(pod).call(question{hook: abi.HookQueueSort}).Values
}

// QueueShare adds a pod to the cluster, and gives its share, if it has one.
func (h *Harness) QueueShare(pod any) (name string, standing int64) {
	reply := h.begin(pod).call(question{hook: abi.HookQueueShare})
	return string(reply.Output.First(abi.TagShare)), reply.Values[0]
}

// Group is what FormGroup gave.
type Group struct {
	Name string
	// Members are UIDs.
	Members []string
	Needed  int
	// Domains has the names of each domain's nodes, or none for one that is everywhere.
	Domains [][]string
}

// FormGroup adds a pod to the cluster, and gives its group, or nil and the reason why it has none.
func (h *Harness) FormGroup(pod any) (*Group, berth.Status) {
	reply := h.begin(pod).call(question{hook: abi.HookFormGroup})
	name := reply.Output.First(abi.TagGroup)
	if name == nil {
		return nil, reply.status()
	}
	group, nodes := &Group{Name: string(name), Needed: int(reply.Values[0])}, h.nodeNames()
	for member := range reply.Output.Tagged(abi.TagMember) {
		group.Members = append(group.Members, string(member[0]))
	}
	for domain := range reply.Output.Tagged(abi.TagDomain) {
		var names []string
		for i := range len(domain[1]) / 4 {
			names = append(names, nodes[abi.U32(domain[1], i)])
		}
		group.Domains = append(group.Domains, names)
	}
	return group, reply.status()
}

// Sign runs that hook. Pods with equal signatures may share answers as far as the promise says.
func (a *Attempt) Sign() (signature string, promise berth.Reuse) {
	reply := a.call(question{hook: abi.HookSign})
	return string(reply.Output.First(abi.TagSignature)), berth.Reuse(reply.Values[0])
}

// NodeGroups gives each node's group, by name.
func (a *Attempt) NodeGroups() map[string]int32 {
	nodes, groups := a.harness.nodeNames(), map[string]int32{}
	for i, group := range a.call(question{hook: abi.HookNodeGroup, nodes: nodes}).Results {
		groups[nodes[i]] = group
	}
	return groups
}
