package berth

import (
	"cmp"
	"math"
	"time"

	"berth.dev/sdk/internal/abi"
)

// Group is some pods that are placed together or not at all.
type Group struct {
	// Name begins the group's messages.
	Name string
	// Members are at most 8,000 pods of one namespace, among them the one that the hook is asked about.
	Members []Pod
	// Needed is how many of the pending members will do, or 0 for all.
	Needed int
	// Domains are tried in order, and all members go to one. With none, they may go anywhere. Any that pass the
	// 1 MiB of one call are left out.
	Domains []Domain
	// SavingRoomSince, if set, lets the group save up room as running pods end. The earliest goes first.
	SavingRoomSince time.Time
	// Timeout is how long members wait for one that Permit holds: by default a minute, and at most 15.
	Timeout time.Duration
	// Backoff is the shortest pause after the group has not fitted, at most 15 minutes.
	Backoff time.Duration
}

// Domain is some nodes, such as a rack, among which a [Group] may be placed.
type Domain struct {
	// Name is for messages.
	Name string
	// Nodes are the domain's nodes. A domain with none is passed over.
	Nodes []Node
	// Everywhere stands for all nodes, in place of Nodes.
	Everywhere bool
	// Level orders the search for victims: the domains of the lowest level come first.
	Level int
	// Bounds, if set, spares Berth the attempts that must fail.
	Bounds *Bounds
}

// Bounds says at most how many pending members fit in a domain now, and how many would if it were empty.
type Bounds struct{ Room, Capacity int }

// spareBytes is what domains leave of the output for a last few records.
const spareBytes = 16 << 10

func formGroup(plugin FormGroupPlugin, c *Cycle) Status {
	group, status := plugin.FormGroup(c, c.pod)
	if !status.IsSuccess() {
		return status
	}
	if group == nil {
		return Status{code: Skip}
	}
	var domains []Domain
	for _, domain := range group.Domains {
		if domain.Everywhere || len(domain.Nodes) > 0 {
			domains = append(domains, domain)
		}
	}
	// With no domain at all, the members could go anywhere.
	if len(domains) == 0 && len(group.Domains) > 0 {
		return NewStatus(UnschedulableAndUnresolvable, group.Name+": no domain has a node")
	}
	output := &c.call.Output
	c.call.Values = group.terms()
	output.Put(abi.TagGroup, group.Name)
	for _, member := range group.Members {
		output.Put(abi.TagMember, member.UID())
	}
	for position, domain := range domains {
		before := len(*output)
		domain.put(output)
		if position > 0 && len(*output) > abi.MaxOutput-spareBytes {
			*output = (*output)[:before]
			break
		}
	}
	return Status{}
}

func (g *Group) terms() [4]int64 {
	pending := 0
	for _, member := range g.Members {
		if member.State() == StatePending {
			pending++
		}
	}
	since := int64(-1)
	if !g.SavingRoomSince.IsZero() {
		since = max(0, g.SavingRoomSince.UnixMilli())
	}
	timeout := cmp.Or(g.Timeout, time.Minute)
	return [4]int64{int64(cmp.Or(g.Needed, pending)), timeout.Milliseconds(), g.Backoff.Milliseconds(), since}
}

func (d Domain) put(output *abi.Records) {
	var nodes []byte
	if !d.Everywhere {
		for _, node := range d.Nodes {
			nodes = abi.AppendU32(nodes, uint32(node.Index()))
		}
	}
	bounds := cmp.Or(d.Bounds, &Bounds{math.MaxUint32, math.MaxUint32})
	numbers := abi.AppendU32(nil, saturated(d.Level), saturated(bounds.Room), saturated(bounds.Capacity))
	output.Put(abi.TagDomain, d.Name, string(nodes), string(numbers))
}

func saturated(count int) uint32 { return uint32(max(0, min(count, math.MaxUint32))) }
