package berth

import (
	"math"
	"slices"

	"berth.dev/sdk/internal/abi"
)

// instance turns calls into hooks. The same code serves a plugin in a module and under berthtest.
type instance struct {
	configure func(config []byte) (plugin any, err error)
	plugin    any
	states    map[uint64]StateData
	// The fields below are kept between calls only so that a call need not allocate them.
	cycle   Cycle
	reasons reasons
	scores  []int64
}

func (in *instance) serve(call *abi.Call) {
	snapshot = call.Snapshot
	clear(columns[:])
	in.reasons = reasons{output: &call.Output}
	status := in.answer(call)
	if status.code == Wait {
		call.Values[0] = int64(status.waitMillis)
	}
	if !status.IsSuccess() {
		call.Status = in.reasons.verdict(status)
	}
}

// answer runs the call's hook, with the state of the call's cycle.
func (in *instance) answer(call *abi.Call) (status Status) {
	switch call.Hook {
	case abi.HookConfigure:
		var err error
		in.plugin, err = in.configure(call.Input.First(abi.TagConfig))
		return AsStatus(err)
	case abi.HookFork:
		if state := in.states[call.SourceCycle]; state != nil {
			in.states[call.Cycle] = state.Clone()
		}
		return Status{}
	case abi.HookRelease:
		delete(in.states, call.Cycle)
		return Status{}
	}
	in.cycle = Cycle{call: call, pod: Pod{snapshot.Add(int(call.Pod))}}
	if !abi.Hooks[call.Hook].KeepsState {
		// No Release need follow such a hook, so a state would never be freed.
		return in.queueHook(&in.cycle)
	}
	in.cycle.state = in.states[call.Cycle]
	status = in.cycleHook(&in.cycle)
	in.states[call.Cycle] = in.cycle.state
	return status
}

// The host calls only the hooks that the plugin has declared, so the type assertions below hold.

func (in *instance) queueHook(c *Cycle) Status {
	switch c.call.Hook {
	case abi.HookPreEnqueue:
		return in.plugin.(PreEnqueuePlugin).PreEnqueue(c, c.pod)
	case abi.HookQueueSort:
		c.call.Values = in.plugin.(QueueSortPlugin).SortKey(c, c.pod)
	case abi.HookFormGroup:
		return formGroup(in.plugin.(FormGroupPlugin), c)
	case abi.HookMoveCost:
		cost, status := in.plugin.(MoveCostPlugin).MoveCost(c, c.pod)
		c.call.Values[0] = int64(cost)
		return status
	case abi.HookReport:
		in.plugin.(ReportPlugin).Report(Report{c})
	case abi.HookQueueShare:
		name, standing := in.plugin.(QueueSharePlugin).QueueShare(c, c.pod)
		if name == "" {
			return Status{code: Skip}
		}
		c.call.Values[0] = standing
		c.call.Output.Put(abi.TagShare, name)
	}
	return Status{}
}

func (in *instance) cycleHook(c *Cycle) Status {
	call, plugin, pod := c.call, in.plugin, c.pod
	nodes := List[Node]{call.Nodes, int32(len(call.Results)), 4, true}
	otherPod := Pod{snapshot.Add(int(call.OtherPod))}
	nodeName := func() string { return string(call.Input.First(abi.TagNodeName)) }
	switch call.Hook {
	case abi.HookPreFilter:
		return plugin.(PreFilterPlugin).PreFilter(c, pod)
	case abi.HookSign:
		sign(plugin.(SignPlugin), c)
	case abi.HookNodeGroup:
		grouper := plugin.(NodeGroupPlugin)
		for i := range call.Results {
			call.Results[i] = grouper.NodeGroup(c, pod, nodes.At(i))
		}
	case abi.HookFilter:
		return in.filter(plugin.(FilterPlugin), c)
	case abi.HookAddPod:
		return plugin.(AddPodPlugin).AddPod(c, pod, otherPod, nodes.At(0))
	case abi.HookRemovePod:
		return plugin.(RemovePodPlugin).RemovePod(c, pod, otherPod, nodes.At(0))
	case abi.HookPostFilter:
		codes := make([]Code, len(call.Results))
		for i, verdict := range call.Results {
			codes[i] = Code(verdict)
		}
		return plugin.(PostFilterPlugin).PostFilter(c, pod, nodes, codes)
	case abi.HookChooseVictims:
		return chooseVictims(plugin.(ChooseVictimsPlugin), c, nodes.At(0))
	case abi.HookPreScore:
		return plugin.(PreScorePlugin).PreScore(c, pod, nodes)
	case abi.HookScore:
		return in.score(plugin.(ScorePlugin), c, nodes)
	case abi.HookChooseDevices:
		chooseDevices(plugin.(ChooseDevicesPlugin), c, nodes.At(0))
	case abi.HookReserve:
		return plugin.(ReservePlugin).Reserve(c, pod, nodeName())
	case abi.HookUnreserve:
		plugin.(UnreservePlugin).Unreserve(c, pod, nodeName())
	case abi.HookPermit:
		return plugin.(PermitPlugin).Permit(c, pod, nodeName())
	case abi.HookPreBind:
		return plugin.(PreBindPlugin).PreBind(c, pod, nodeName())
	case abi.HookBind:
		return plugin.(BindPlugin).Bind(c, pod, nodeName())
	case abi.HookPostBind:
		plugin.(PostBindPlugin).PostBind(c, pod, nodeName())
	}
	return Status{}
}

func (in *instance) filter(plugin FilterPlugin, c *Cycle) Status {
	handles, results := c.call.Nodes, c.call.Results
	for i := range results {
		status := plugin.Filter(c, c.pod, Node{follow(handles, 4*i)})
		switch status.code {
		case Success:
			results[i] = 0
		case Error:
			return status
		default:
			results[i] = in.reasons.verdict(status)
		}
	}
	return Status{}
}

func (in *instance) score(plugin ScorePlugin, c *Cycle, nodes List[Node]) (status Status) {
	in.scores = slices.Grow(in.scores[:0], nodes.Len())
	scores := in.scores[:nodes.Len()]
	for i := range scores {
		scores[i], status = plugin.Score(c, c.pod, Node{follow(nodes.first, 4*i)})
		if !status.IsSuccess() {
			return NewStatus(Error, status.reason)
		}
	}
	if normalizer, normalizes := plugin.(NormalizeScorePlugin); normalizes {
		status = normalizer.NormalizeScore(c, c.pod, nodes, scores)
	}
	for i, score := range scores {
		// A score that is out of range must not wrap into it.
		c.call.Results[i] = int32(max(math.MinInt32, min(score, math.MaxInt32)))
	}
	return status
}
