package berthtest

import (
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// In this file, a status that follows other results is Success, or else the hook's failure.

// statuses are by the node's name.
type statuses = map[string]berth.Status

type preFiltered struct {
	// status is Success, unless PreFilter failed or rejected the pod as a whole.
	status berth.Status
	// isHopeless is set if PreFilter said that more nodes would not help.
	isHopeless bool
	rejections statuses
	// left are the nodes that Filter must look at.
	left []string
}

func preFilter(c *podCycle, nodes []string, input abi.Records) preFiltered {
	answer := c.ask(question{hook: abi.HookPreFilter, input: input})
	if stops(answer.status) {
		isHopeless := answer.texts(abi.TagConditionReason) != nil
		return preFiltered{status: answer.status, isHopeless: isHopeless, rejections: sameStatus(nodes, answer.status)}
	}
	c.skipsFilter = answer.status.Code() == berth.Skip
	limit, result := answer.texts(abi.TagNodeName), preFiltered{rejections: statuses{}}
	for _, node := range nodes {
		if c.skipsFilter || limit == nil || slices.Contains(limit, node) {
			result.left = append(result.left, node)
		} else {
			result.rejections[node] = berth.NewStatus(berth.UnschedulableAndUnresolvable, "node(s) didn't satisfy plugin(s)")
		}
	}
	return result
}

func sameStatus(nodes []string, status berth.Status) statuses {
	same := statuses{}
	for _, node := range nodes {
		same[node] = status
	}
	return same
}

// passing gives the nodes whose status is Success, in the order of nodes.
func passing(nodes []string, verdicts statuses) (passed []string) {
	for _, node := range nodes {
		if verdicts[node].IsSuccess() {
			passed = append(passed, node)
		}
	}
	return passed
}

// askPerNode calls a hook that gives one result for each node.
func askPerNode[T any](c *podCycle, hook uint32, nodes []string, read func(reply, int32) T) (map[string]T, berth.Status) {
	results := map[string]T{}
	answer := c.ask(question{hook: hook, nodes: nodes})
	if answer.status.IsSuccess() {
		for i, node := range nodes {
			results[node] = read(answer.reply, answer.Results[i])
		}
	}
	return results, answer.status
}

// filter makes one call for all the nodes, so a failure on one node fails the pod.
func filter(c *podCycle, nodes []string) (statuses, berth.Status) {
	if c.skipsFilter || len(nodes) == 0 {
		return sameStatus(nodes, berth.Status{}), berth.Status{}
	}
	return askPerNode(c, abi.HookFilter, nodes, reply.statusOf)
}

// score runs PreScore and Score. Without groupSizes, each node stands for itself alone.
func score(c *podCycle, nodes []string, groupSizes []uint32) (map[string]int64, berth.Status) {
	q := question{hook: abi.HookPreScore, nodes: nodes}
	q.input.Put(abi.TagGroupSizes, string(abi.AppendU32(nil, groupSizes...)))
	status := c.ask(q).status
	if stops(status) {
		return map[string]int64{}, status
	}
	if status.Code() == berth.Skip || !c.harness.has(abi.HookScore) {
		return map[string]int64{}, berth.Status{}
	}
	return askPerNode(c, abi.HookScore, nodes, func(_ reply, score int32) int64 { return int64(score) })
}

func nodeGroups(c *podCycle, nodes []string) (map[string]int32, berth.Status) {
	return askPerNode(c, abi.HookNodeGroup, nodes, func(_ reply, group int32) int32 { return group })
}
