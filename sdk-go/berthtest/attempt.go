package berthtest

import (
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// NoteAuthor is the name under which the plugin finds the notes that it has left.
const NoteAuthor = "plugin"

// Attempt is one cycle for one pod, run up to Score. Its methods run the other hooks, with the cycle's state.
type Attempt struct {
	// Status is Success, unless a hook rejected the pod as a whole or failed.
	Status berth.Status
	// Feasible names the nodes that passed, sorted.
	Feasible []string
	// Statuses has Filter's answer for each node.
	Statuses map[string]berth.Status
	// Scores has each feasible node's final score, unless the plugin gave none.
	Scores map[string]int64

	harness     *Harness
	pod         *manifest
	cycle       uint64
	notes       abi.Records
	skipsFilter bool
}

// Attempt adds a pod to the cluster, and runs PreEnqueue, PreFilter, Filter, PreScore and Score for it.
func (h *Harness) Attempt(pod any) *Attempt {
	h.t.Helper()
	a := h.begin(pod)
	if a.Status = a.call(question{hook: abi.HookPreEnqueue}).status(); a.Status.IsSuccess() {
		a.Status = a.filter()
	}
	if a.Status.IsSuccess() && len(a.Feasible) > 0 {
		a.Status = a.score()
	}
	return a
}

func (h *Harness) begin(pod any) *Attempt {
	h.t.Helper()
	h.cycles++
	a := &Attempt{Statuses: map[string]berth.Status{}, Scores: map[string]int64{}, harness: h, cycle: h.cycles}
	a.pod = h.parse(pod)
	h.put(a.pod)
	return a
}

func (a *Attempt) call(q question) reply {
	if q.cycle == 0 {
		q.cycle = a.cycle
	}
	q.pod, q.input = a.pod, slices.Concat(q.input, a.notes)
	reply := a.harness.call(q)
	if !q.isDryRun {
		for note := range reply.Output.Tagged(abi.TagNote) {
			a.notes.Put(abi.TagNote, string(note[0]), string(note[1]), NoteAuthor)
		}
	}
	return reply
}

func (a *Attempt) filter() berth.Status {
	nodes := a.harness.nodeNames()
	before := a.call(question{hook: abi.HookPreFilter})
	a.skipsFilter = before.status().Code() == berth.Skip
	if !a.skipsFilter && !before.status().IsSuccess() {
		return before.status()
	}
	var limit []string
	for fields := range before.Output.Tagged(abi.TagNodeName) {
		limit = append(limit, string(fields[0]))
	}
	for _, node := range nodes {
		if limit != nil && !slices.Contains(limit, node) {
			a.Statuses[node] = berth.NewStatus(berth.UnschedulableAndUnresolvable, "PreFilter left it out")
		}
	}
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return a.Statuses[node].IsRejected() })
	if a.skipsFilter {
		a.Feasible = nodes
		return berth.Status{}
	}
	reply := a.call(question{hook: abi.HookFilter, nodes: nodes})
	if !reply.status().IsSuccess() {
		return reply.status()
	}
	for i, node := range nodes {
		if a.Statuses[node] = reply.statusOf(reply.Results[i]); a.Statuses[node].IsSuccess() {
			a.Feasible = append(a.Feasible, node)
		}
	}
	return berth.Status{}
}

func (a *Attempt) score() berth.Status {
	before := a.call(question{hook: abi.HookPreScore, nodes: a.Feasible}).status()
	if before.Code() == berth.Skip {
		return berth.Status{}
	}
	if !before.IsSuccess() || !a.harness.declares("hook Score") {
		return before
	}
	reply := a.call(question{hook: abi.HookScore, nodes: a.Feasible})
	if !reply.status().IsSuccess() {
		return reply.status()
	}
	for i, score := range reply.Results {
		if score < 0 || score > berth.MaxNodeScore {
			return berth.NewStatus(berth.Error, "the score of "+a.Feasible[i]+" is not between 0 and 100")
		}
		a.Scores[a.Feasible[i]] = int64(score)
	}
	return berth.Status{}
}

// DryRun asks Filter about a node as it would be with some pods added and removed, on a clone of the state.
func (a *Attempt) DryRun(node string, added, removed []any) berth.Status {
	h := a.harness
	h.t.Helper()
	if a.skipsFilter {
		return berth.Status{}
	}
	h.cycles++
	q := question{cycle: h.cycles, nodes: []string{node}, isDryRun: true, podsOnNode: h.podsOn(node)}
	h.call(question{hook: abi.HookFork, cycle: q.cycle, sourceCycle: a.cycle})
	defer h.call(question{hook: abi.HookRelease, cycle: q.cycle})
	for i, source := range slices.Concat(removed, added) {
		q.hook, q.otherPod = abi.HookRemovePod, h.parse(source)
		q.podsOnNode = slices.DeleteFunc(q.podsOnNode, func(it *manifest) bool { return it.nameKey() == q.otherPod.nameKey() })
		if i >= len(removed) {
			q.hook, q.podsOnNode = abi.HookAddPod, append(q.podsOnNode, q.otherPod)
		}
		if status := a.call(q).status(); !status.IsSuccess() {
			return status
		}
	}
	q.hook = abi.HookFilter
	reply := a.call(q)
	if !reply.status().IsSuccess() {
		return reply.status()
	}
	return reply.statusOf(reply.Results[0])
}

// PostFilter runs that hook with the nodes that were rejected.
func (a *Attempt) PostFilter() berth.Status {
	q := question{hook: abi.HookPostFilter}
	for _, node := range sortedKeys(a.Statuses) {
		if status := a.Statuses[node]; status.IsRejected() {
			q.nodes, q.results = append(q.nodes, node), append(q.results, int32(status.Code()))
		}
	}
	return a.call(q).status()
}

// ChooseVictims offers the node's pods of lower priority, and gives the reluctance of each one chosen, by name.
func (a *Attempt) ChooseVictims(node string) map[string]uint32 {
	pods := a.harness.podsOn(node)
	var offer []byte
	for position, pod := range pods {
		if pod.Spec.Priority < a.pod.Spec.Priority {
			offer = abi.AppendU32(offer, uint32(position), 0)
		}
	}
	q := question{hook: abi.HookChooseVictims, nodes: []string{node}}
	q.input.Put(abi.TagVictims, string(offer))
	reply := a.call(q)
	if !reply.status().IsSuccess() {
		a.harness.t.Fatalf("ChooseVictims failed: %s", reply.status().Reason())
	}
	chosen, victims := reply.Output.First(abi.TagVictims), map[string]uint32{}
	for i := range len(chosen) / 8 {
		victims[pods[abi.U32(chosen, 2*i)].Metadata.Name] = abi.U32(chosen, 2*i+1)
	}
	return victims
}

// Reserve assumes the pod on a node, and runs that hook. The methods below run theirs for the same node.
func (a *Attempt) Reserve(node string) berth.Status {
	a.pod.Spec.NodeName = node
	return a.atNode(abi.HookReserve, berth.StateAssumed)
}

// Permit runs that hook. After a Wait, the pod is among the cluster's waiting pods.
func (a *Attempt) Permit() berth.Status {
	status := a.atNode(abi.HookPermit, berth.StateAssumed)
	if status.Code() == berth.Wait {
		a.pod.state = berth.StateWaiting
	}
	return status
}

// PreBind runs that hook.
func (a *Attempt) PreBind() berth.Status { return a.atNode(abi.HookPreBind, berth.StateAssumed) }

// Bind runs that hook.
func (a *Attempt) Bind() berth.Status { return a.atNode(abi.HookBind, berth.StateAssumed) }

// PostBind binds the pod, and runs that hook.
func (a *Attempt) PostBind() { a.atNode(abi.HookPostBind, berth.StateBound) }

// Unreserve runs that hook, and takes the pod off its node.
func (a *Attempt) Unreserve() {
	a.atNode(abi.HookUnreserve, berth.StateAssumed)
	a.pod.Spec.NodeName, a.pod.state = "", berth.StatePending
	a.harness.revision++
}

func (a *Attempt) atNode(hook uint32, state berth.PodState) berth.Status {
	a.pod.state = state
	a.harness.revision++
	q := question{hook: hook}
	q.input.Put(abi.TagNodeName, a.pod.Spec.NodeName)
	return a.call(q).status()
}
