package berthtest

import (
	"maps"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// Attempt is one cycle for one pod, run up to Score. Each of its methods runs one more hook with the cycle's state,
// and no other: after a rejection, the test runs Unreserve itself.
type Attempt struct {
	// Status is Success, unless a hook rejected the pod as a whole or failed.
	Status berth.Status
	// Feasible names the nodes that passed, sorted.
	Feasible []string
	// Statuses has the verdict on each node. If the pod was stopped before Filter had answered, that is Status.
	Statuses map[string]berth.Status
	// Scores has each feasible node's final score, unless the plugin gave none.
	Scores map[string]int64

	cycle *podCycle
}

func attempt(c *podCycle) *Attempt {
	a, nodes := &Attempt{Scores: map[string]int64{}, cycle: c}, c.harness.nodeNames()
	if a.Statuses, a.Status = findFeasible(c, nodes); stops(a.Status) {
		a.Statuses = sameStatus(nodes, a.Status)
	}
	if a.Feasible = passing(nodes, a.Statuses); a.Feasible != nil {
		a.Scores, a.Status = score(c, a.Feasible, nil)
	}
	return a
}

// findFeasible gives the verdicts, or a status of the pod as a whole.
func findFeasible(c *podCycle, nodes []string) (statuses, berth.Status) {
	admission := beginCycle(c.harness, c.pod)
	if status := admission.ask(question{hook: abi.HookPreEnqueue}).status; stops(status) {
		return nil, status
	}
	before := preFilter(c, nodes, nil)
	if stops(before.status) {
		return nil, before.status
	}
	verdicts, failure := filter(c, before.left)
	maps.Copy(verdicts, before.rejections)
	return verdicts, failure
}

// Sign runs that hook. Pods with equal signatures may share answers as far as the promise says.
func (a *Attempt) Sign() (signature string, promise berth.Reuse) {
	given, status := sign(a.cycle)
	a.cycle.harness.mustNotFail(abi.HookSign, status)
	return given.signature, given.reuse
}

// NodeGroups gives each node's group, by name.
func (a *Attempt) NodeGroups() map[string]int32 {
	groups, status := nodeGroups(a.cycle, a.cycle.harness.nodeNames())
	a.cycle.harness.mustNotFail(abi.HookNodeGroup, status)
	return groups
}

// DryRun asks Filter about a node as it would be with some pods added and removed, on a clone of the state.
func (a *Attempt) DryRun(node string, added, removed []any) berth.Status {
	h := a.cycle.harness
	h.t.Helper()
	run := fork(a.cycle, node)
	defer run.release()
	for _, pod := range removed {
		run.remove(h.parse(pod))
	}
	for _, pod := range added {
		run.add(h.parse(pod))
	}
	return run.verdict()
}

// PostFilter runs that hook with the nodes that were rejected.
func (a *Attempt) PostFilter() berth.Status { return postFilter(a.cycle, a.Statuses).status }

// ChooseVictims offers the node's pods of lower priority, and gives the reluctance of each pod chosen, by name.
func (a *Attempt) ChooseVictims(node string) map[string]uint32 {
	victims, status := chooseVictims(a.cycle, node)
	a.cycle.harness.mustNotFail(abi.HookChooseVictims, status)
	reluctances := map[string]uint32{}
	for _, victim := range victims {
		reluctances[victim.pod.Metadata.Name] = victim.reluctance
	}
	return reluctances
}

// ChooseDevices offers each request the node's free devices of its class, and gives the names chosen for each.
func (a *Attempt) ChooseDevices(node string) (chosen [][]string) {
	chosen, status := chooseDevices(a.cycle, node)
	a.cycle.harness.mustNotFail(abi.HookChooseDevices, status)
	return chosen
}

// Reserve assumes the pod on a node, and runs that hook. The methods below run theirs for the same node.
func (a *Attempt) Reserve(node string) berth.Status {
	a.cycle.assume(node)
	return a.whileAssumed(abi.HookReserve)
}

// Permit runs that hook. After a Wait, the pod is among the cluster's waiting pods.
func (a *Attempt) Permit() berth.Status {
	status := a.whileAssumed(abi.HookPermit)
	if status.Code() == berth.Wait {
		a.cycle.setState(berth.StateWaiting)
	}
	return status
}

// PreBind runs that hook.
func (a *Attempt) PreBind() berth.Status { return a.whileAssumed(abi.HookPreBind) }

// Bind runs that hook.
func (a *Attempt) Bind() berth.Status { return a.whileAssumed(abi.HookBind) }

// PostBind binds the pod, and runs that hook.
func (a *Attempt) PostBind() {
	a.cycle.bind()
	a.cycle.askOnNode(abi.HookPostBind)
}

// Unreserve runs that hook, and takes the pod off its node.
func (a *Attempt) Unreserve() { unreserve(a.cycle) }

func (a *Attempt) whileAssumed(hook uint32) berth.Status {
	a.cycle.setState(berth.StateAssumed)
	return a.cycle.askOnNode(hook).status
}
