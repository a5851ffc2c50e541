package berthtest

import (
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// queue runs PreEnqueue, QueueSort and QueueShare, and keeps the order that they give.
type queue struct {
	harness *Harness
	// entries are in order of arrival.
	entries []queued
}

type queued struct {
	pod     *manifest
	sortKey [4]int64
	share   string
}

// share is what QueueShare gave. An empty name is no share.
type share struct {
	name     string
	standing int64
}

func sortKey(c *podCycle) ([4]int64, berth.Status) {
	if !c.harness.has(abi.HookQueueSort) {
		return [4]int64{-int64(c.pod.Spec.Priority), c.harness.Now.UnixMilli()}, berth.Status{}
	}
	answer := c.ask(question{hook: abi.HookQueueSort})
	return answer.Values, answer.status
}

func queueShare(c *podCycle) (share, berth.Status) {
	answer := c.ask(question{hook: abi.HookQueueShare})
	return share{string(answer.Output.First(abi.TagShare)), answer.Values[0]}, answer.status
}

// admit gives the status that keeps a pod out, if any. Admission is a cycle of its own, so its notes do not reach
// the attempt.
func (q *queue) admit(pod *manifest) berth.Status {
	c := beginCycle(q.harness, pod)
	if status := c.ask(question{hook: abi.HookPreEnqueue}).status; stops(status) {
		return status
	}
	key, status := sortKey(c)
	if stops(status) {
		return status
	}
	share, status := queueShare(c)
	if stops(status) {
		return status
	}
	q.entries = append(q.entries, queued{pod, key, share.name})
	return berth.Status{}
}

// pop gives the next pod, or nil. Among pods whose sort keys begin alike, the lowest standing goes first.
func (q *queue) pop() *manifest {
	if len(q.entries) == 0 {
		return nil
	}
	standings := q.standings()
	rank := func(it queued) []int64 { return append([]int64{it.sortKey[0], standings[it.share]}, it.sortKey[1:]...) }
	first := slices.MinFunc(q.entries, func(a, b queued) int { return slices.Compare(rank(a), rank(b)) })
	return q.take(first.pod.isSame)[0]
}

// standings asks anew how the shares stand, if there is a choice between shares.
func (q *queue) standings() map[string]int64 {
	standings := map[string]int64{"": 0}
	if !slices.ContainsFunc(q.entries, func(it queued) bool { return it.share != q.entries[0].share }) {
		return standings
	}
	for _, entry := range q.entries {
		if _, isKnown := standings[entry.share]; !isKnown {
			// The pod meets any failure again in its own attempt.
			share, _ := queueShare(beginCycle(q.harness, entry.pod))
			standings[entry.share] = share.standing
		}
	}
	return standings
}

// take takes out the pods that are wanted, in order of arrival.
func (q *queue) take(isWanted func(*manifest) bool) (taken []*manifest) {
	var left []queued
	for _, entry := range q.entries {
		if isWanted(entry.pod) {
			taken = append(taken, entry.pod)
		} else {
			left = append(left, entry)
		}
	}
	q.entries = left
	return taken
}
