package berthtest

import (
	"cmp"
	"math"
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// dryRun is a copy of a cycle's state, and its node's pods as they would be.
type dryRun struct {
	cycle *podCycle
	id    uint64
	node  string
	pods  []*manifest
	// failure is that of the first hook to fail. No hook but Release runs after it.
	failure berth.Status
}

// fork begins a dry run, which must be released.
func fork(c *podCycle, node string) *dryRun {
	c.harness.cycles++
	run := &dryRun{cycle: c, id: c.harness.cycles, node: node, pods: c.harness.podsOn(node)}
	c.ask(question{hook: abi.HookFork, dryRun: run.id})
	return run
}

func (r *dryRun) release() { r.cycle.ask(question{hook: abi.HookRelease, dryRun: r.id}) }

func (r *dryRun) add(pod *manifest) {
	r.pods = append(slices.DeleteFunc(r.pods, pod.isSame), pod)
	r.ask(abi.HookAddPod, pod)
}

func (r *dryRun) remove(pod *manifest) {
	r.pods = slices.DeleteFunc(r.pods, pod.isSame)
	r.ask(abi.HookRemovePod, pod)
}

// verdict is Filter's on the node as it now stands, or else the run's failure.
func (r *dryRun) verdict() berth.Status {
	if answer := r.ask(abi.HookFilter, nil); answer.Results != nil && !stops(r.failure) {
		return answer.statusOf(answer.Results[0])
	}
	return r.failure
}

func (r *dryRun) ask(hook uint32, otherPod *manifest) answer {
	if stops(r.failure) || r.cycle.skipsFilter || !r.cycle.harness.has(abi.HookFilter) {
		return answer{}
	}
	answer := r.cycle.ask(question{hook: hook, dryRun: r.id, nodes: []string{r.node}, podsOnNode: r.pods, otherPod: otherPod})
	r.failure = answer.status
	return answer
}

type potentialVictim struct {
	pod        *manifest
	reluctance uint32
}

// chooseVictims gives the node's pods of lower priority, as ChooseVictims edits them.
func chooseVictims(c *podCycle, node string) (victims []potentialVictim, failure berth.Status) {
	pods := c.harness.podsOn(node)
	var chosen []byte
	for position, pod := range pods {
		if pod.Spec.Priority < c.pod.Spec.Priority {
			chosen = abi.AppendU32(chosen, uint32(position), 0)
		}
	}
	if c.harness.has(abi.HookChooseVictims) {
		q := question{hook: abi.HookChooseVictims, nodes: []string{node}}
		q.input.Put(abi.TagVictims, string(chosen))
		answer := c.ask(q)
		if stops(answer.status) {
			return nil, answer.status
		}
		chosen = answer.Output.First(abi.TagVictims)
	}
	isChosen := map[*manifest]bool{}
	for i := range len(chosen) / 8 {
		pod := pods[abi.U32(chosen, 2*i)]
		if !c.mayEvict(pod) && !c.harness.evictsAnyPriority() {
			return nil, berth.NewStatus(berth.Error, "it chose a victim of no lower priority, and has no grant for that")
		}
		if c.mayEvict(pod) && !isChosen[pod] {
			victims, isChosen[pod] = append(victims, potentialVictim{pod, abi.U32(chosen, 2*i+1)}), true
		}
	}
	return victims, berth.Status{}
}

// nomination is a node that the pod fits once the victims have left.
type nomination struct {
	node    string
	victims []*manifest
}

// makeRoom runs DefaultPreemption, and then the plugin's PostFilter. The status says why there is no room.
func makeRoom(c *podCycle, rejections statuses) (nomination, berth.Status) {
	if room, failure := preempt(c, rejections); room.victims != nil || stops(failure) {
		return room, failure
	}
	answer := postFilter(c, rejections)
	if stops(answer.status) {
		return nomination{}, answer.status
	}
	uids := answer.texts(abi.TagEvict)
	stays := func(pod *manifest) bool { return !slices.Contains(uids, pod.Metadata.UID) }
	return nomination{c.nominatedNode, slices.DeleteFunc(c.harness.podsOn(c.nominatedNode), stays)}, berth.Status{}
}

func postFilter(c *podCycle, verdicts statuses) answer {
	q := question{hook: abi.HookPostFilter}
	for _, node := range sortedKeys(verdicts) {
		if status := verdicts[node]; status.IsRejected() {
			q.nodes, q.results = append(q.nodes, node), append(q.results, int32(status.Code()))
		}
	}
	return c.ask(q)
}

func preempt(c *podCycle, rejections statuses) (best nomination, failure berth.Status) {
	if !c.pod.mayPreempt() {
		return best, failure
	}
	var lowest []int64
	for _, node := range c.harness.nodesInOrder() {
		if rejections[node].Code() != berth.Unschedulable || !slices.ContainsFunc(c.harness.podsOn(node), c.mayEvict) {
			continue
		}
		victims, failure := fewestVictims(c, node)
		if stops(failure) {
			return nomination{}, failure
		}
		if victims != nil && (lowest == nil || slices.Compare(cost(victims), lowest) < 0) {
			best, lowest = nomination{node: node}, cost(victims)
			for _, victim := range victims {
				best.victims = append(best.victims, victim.pod)
			}
		}
	}
	return best, failure
}

// cost gives the criteria by which nodes are compared, in order. The lowest is the best.
func cost(victims []potentialVictim) []int64 {
	var reluctance, prioritySum int64
	highestPriority := int64(math.MinInt32)
	for _, victim := range victims {
		priority := int64(victim.pod.Spec.Priority)
		reluctance += int64(victim.reluctance)
		highestPriority = max(highestPriority, priority)
		// Each priority is first made positive, so that fewer victims cost less.
		prioritySum += priority - math.MinInt32
	}
	return []int64{reluctance, highestPriority, prioritySum}
}

// fewestVictims removes all the pods that may be evicted, then gives back as many as still let the pod fit.
func fewestVictims(c *podCycle, node string) (victims []potentialVictim, failure berth.Status) {
	potential, failure := chooseVictims(c, node)
	if potential == nil {
		return nil, failure
	}
	run := fork(c, node)
	defer run.release()
	slices.SortStableFunc(potential, func(a, b potentialVictim) int { return b.pod.Spec.Priority - a.pod.Spec.Priority })
	for _, victim := range potential {
		run.remove(victim.pod)
	}
	if !run.verdict().IsSuccess() {
		return nil, run.failure
	}
	slices.SortStableFunc(potential, func(a, b potentialVictim) int { return cmp.Compare(b.reluctance, a.reluctance) })
	for _, victim := range potential {
		if run.add(victim.pod); !run.verdict().IsSuccess() {
			run.remove(victim.pod)
			victims = append(victims, victim)
		}
	}
	return victims, run.failure
}
