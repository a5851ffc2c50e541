package berthtest

import (
	"slices"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

const maxPermitWait = abi.MaxPermitWait * time.Millisecond

// placement is a pod that is assumed on a node, and reserved.
type placement struct {
	cycle   *podCycle
	devices []string
}

// reserve gives nil and the reason if the pod had to be unreserved.
func reserve(c *podCycle, node string) (*placement, berth.Status) {
	c.assume(node)
	p := &placement{cycle: c}
	status := p.takeDevices(node)
	if !stops(status) {
		status = c.askOnNode(abi.HookReserve).status
	}
	if stops(status) {
		p.unreserve()
		return nil, status
	}
	return p, status
}

// takeDevices gives each request the best devices that no earlier request of the pod has taken.
func (p *placement) takeDevices(node string) berth.Status {
	choices, failure := chooseDevices(p.cycle, node)
	for i, names := range choices {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(p.devices, name) })
		count := int(p.cycle.harness.deviceRequests[i].Count)
		if len(names) < count {
			return berth.NewStatus(berth.Unschedulable, "cannot allocate all claims")
		}
		p.devices = append(p.devices, names[:count]...)
	}
	return failure
}

func (p *placement) unreserve() {
	unreserve(p.cycle)
	p.cycle.end()
}

func unreserve(c *podCycle) {
	c.setState(berth.StateAssumed)
	c.askOnNode(abi.HookUnreserve)
	c.forget()
}

// batch is a pod by itself, or the members of a group, which are bound together or not at all.
type batch struct {
	placements []*placement
	// held has the UIDs of the pods that Permit holds.
	held     map[string]bool
	deadline time.Time
}

func (b *batch) has(uid string) bool {
	return slices.ContainsFunc(b.placements, func(p *placement) bool { return p.cycle.pod.Metadata.UID == uid })
}

// bindings takes pods from Permit to PostBind. Every way out but a binding passes through Unreserve.
type bindings struct {
	harness *Harness
	batches []*batch
	// served counts the entries of the harness's log that have been looked at.
	served int
	// finish is told how each binding cycle ends.
	finish func(*placement, berth.Status)
}

// permit makes all the pods wait if the plugin holds one, though for no longer than the timeout.
func (b *bindings) permit(placements []*placement, timeout time.Duration) {
	held, timeout := map[string]bool{}, min(timeout, maxPermitWait)
	for _, p := range placements {
		status := p.cycle.askOnNode(abi.HookPermit).status
		if stops(status) {
			b.abort(placements, status)
			return
		}
		if status.Code() == berth.Wait {
			held[p.cycle.pod.Metadata.UID], timeout = true, min(timeout, status.Timeout())
		}
	}
	if len(held) > 0 {
		setStates(placements, berth.StateWaiting)
	}
	b.batches = append(b.batches, &batch{placements, held, b.harness.Now.Add(timeout)})
}

func setStates(placements []*placement, state berth.PodState) {
	for _, p := range placements {
		p.cycle.setState(state)
	}
}

// settle serves the plugin's requests, and binds the pods that nothing holds.
func (b *bindings) settle() {
	for {
		b.serveRequests()
		var free *batch
		for _, it := range b.batches {
			if len(it.held) == 0 {
				free = it
			}
		}
		if free == nil {
			return
		}
		b.remove(free)
		b.bind(free.placements)
	}
}

func (b *bindings) serveRequests() {
	for ; b.served < len(b.harness.log); b.served++ {
		switch request := b.harness.log[b.served]; request.tag {
		case abi.TagAllow:
			for _, it := range b.batches {
				delete(it.held, request.words[1])
			}
		case abi.TagReject:
			b.reject(request.words[1], request.words[2])
		}
	}
}

// dropRequests ignores the requests made so far, as those of a trial that was undone.
func (b *bindings) dropRequests() { b.served = len(b.harness.log) }

// reject ends a pod's wait, and reports whether the pod was waiting.
func (b *bindings) reject(uid, reason string) bool {
	for _, it := range b.batches {
		if len(it.held) > 0 && it.has(uid) {
			b.remove(it)
			b.abort(it.placements, berth.NewStatus(berth.Unschedulable, reason))
			return true
		}
	}
	return false
}

// expireFirst lets time pass until the first wait times out, and reports whether any pod was waiting.
func (b *bindings) expireFirst() bool {
	if len(b.batches) == 0 {
		return false
	}
	first := slices.MinFunc(b.batches, func(x, y *batch) int { return x.deadline.Compare(y.deadline) })
	if first.deadline.After(b.harness.Now) {
		b.harness.Now = first.deadline
	}
	return b.reject(first.placements[0].cycle.pod.Metadata.UID, "rejected due to timeout")
}

func (b *bindings) remove(gone *batch) {
	b.batches = slices.DeleteFunc(b.batches, func(it *batch) bool { return it == gone })
}

func (b *bindings) bind(placements []*placement) {
	setStates(placements, berth.StateAssumed)
	for _, p := range placements {
		if status := p.cycle.askOnNode(abi.HookPreBind).status; stops(status) {
			b.abort(placements, status)
			return
		}
	}
	for _, p := range placements {
		// After a Skip, DefaultBinder takes the pod.
		if status := p.cycle.askOnNode(abi.HookBind).status; stops(status) {
			b.abort([]*placement{p}, status)
			continue
		}
		p.cycle.askOnNode(abi.HookPostBind)
		p.cycle.end()
		p.cycle.bind()
		b.finish(p, berth.Status{})
	}
}

func (b *bindings) abort(placements []*placement, status berth.Status) {
	for _, p := range slices.Backward(placements) {
		p.unreserve()
		b.finish(p, status)
	}
}
