package berthtest

import (
	"fmt"
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// promise is what Sign gave. The zero value promises nothing.
type promise struct {
	reuse     berth.Reuse
	signature string
	// marks has the amounts of each mark, by the node's name.
	marks []map[string]int32
}

func sign(c *podCycle) (promise, berth.Status) {
	answer, nodes := c.ask(question{hook: abi.HookSign}), c.harness.nodeNames()
	given := promise{reuse: berth.Reuse(answer.Values[0]), signature: string(answer.Output.First(abi.TagSignature))}
	for fields := range answer.Output.Tagged(abi.TagMarks) {
		amounts := map[string]int32{}
		for i := range len(fields[0]) / 8 {
			amounts[nodes[abi.U32(fields[0], 2*i)]] += int32(abi.U32(fields[0], 2*i+1))
		}
		given.marks = append(given.marks, amounts)
	}
	return given, answer.status
}

// memoKey is all that an answer per node may depend on. While pods are scheduled, a node changes only in its pods.
type memoKey struct {
	reuse                 berth.Reuse
	signature, node, pods string
	skipsFilter           bool
	priority              int
}

// memo holds the answers that the plugin gave for earlier pods.
type memo struct {
	verdicts map[memoKey]berth.Status
	scores   map[memoKey]int64
	groups   map[memoKey]int32
}

func newMemo() memo {
	return memo{map[memoKey]berth.Status{}, map[memoKey]int64{}, map[memoKey]int32{}}
}

// search chooses a node with as few questions as the plugin's signature allows, so that a false promise shows.
type search struct {
	cycle   *podCycle
	memo    memo
	promise promise
}

// selection has one of its fields set.
type selection struct {
	node       string
	rejections statuses
	// obstacle is a failure, or a rejection that more room would not help.
	obstacle berth.Status
}

// alike is some nodes that are alike to the plugin.
type alike struct {
	first string
	size  uint32
}

// run runs Filter to Score.
func (s search) run(nodes []string) selection {
	if s.promise.reuse == berth.ReusePerGroup && len(nodes) > 1 {
		groups, failure := s.passingGroups(nodes)
		if stops(failure) {
			return selection{obstacle: failure}
		}
		if len(groups) > 0 {
			return s.bestGroup(groups)
		}
	}
	if s.promise.reuse == berth.ReuseScoreOnly && len(nodes) > 1 {
		if chosen, isSettled := s.tryBestNode(nodes); isSettled {
			return chosen
		}
	}
	verdicts, failure := s.verdicts(nodes)
	feasible := passing(nodes, verdicts)
	switch {
	case stops(failure):
		return selection{obstacle: failure}
	case len(feasible) == 0:
		return selection{rejections: verdicts}
	case len(feasible) == 1:
		return selection{node: feasible[0]}
	}
	return s.bestNode(feasible)
}

// tryBestNode scores every node, and filters only the best. It settles nothing if that one is rejected.
func (s search) tryBestNode(nodes []string) (selection, bool) {
	chosen := s.bestNode(nodes)
	if stops(chosen.obstacle) {
		return chosen, true
	}
	alone := []string{chosen.node}
	verdicts, failure := filter(s.cycle, alone)
	if stops(failure) {
		return selection{obstacle: failure}, true
	}
	return chosen, len(passing(alone, verdicts)) == 1
}

func (s search) verdicts(nodes []string) (statuses, berth.Status) {
	if s.promise.reuse == berth.ReusePerNode || s.promise.reuse == berth.ReuseScorePerGroup {
		return recall(s, s.memo.verdicts, nodes, filter)
	}
	return filter(s.cycle, nodes)
}

func (s search) bestNode(feasible []string) selection {
	scoreEach := func(c *podCycle, nodes []string) (map[string]int64, berth.Status) { return score(c, nodes, nil) }
	switch s.promise.reuse {
	case berth.ReuseScorePerGroup:
		groups, failure := s.group(feasible)
		if stops(failure) {
			return selection{obstacle: failure}
		}
		return s.bestGroup(groups)
	case berth.ReusePerNode, berth.ReuseScoreOnly:
		scores, failure := recall(s, s.memo.scores, feasible, scoreEach)
		return best(feasible, scores, failure)
	}
	scores, failure := scoreEach(s.cycle, feasible)
	return best(feasible, scores, failure)
}

func (s search) passingGroups(nodes []string) ([]alike, berth.Status) {
	groups, failure := s.group(nodes)
	if stops(failure) {
		return nil, failure
	}
	verdicts, failure := filter(s.cycle, firstNodes(groups))
	return slices.DeleteFunc(groups, func(group alike) bool { return !verdicts[group.first].IsSuccess() }), failure
}

func (s search) group(nodes []string) (groups []alike, failure berth.Status) {
	numbers, failure := recall(s, s.memo.groups, nodes, nodeGroups)
	positions := map[string]int{}
	for _, node := range nodes {
		key := fmt.Sprint(numbers[node])
		for _, amounts := range s.promise.marks {
			key += fmt.Sprint(" ", amounts[node])
		}
		if _, isKnown := positions[key]; !isKnown {
			positions[key] = len(groups)
			groups = append(groups, alike{first: node})
		}
		groups[positions[key]].size++
	}
	return groups, failure
}

func (s search) bestGroup(groups []alike) selection {
	if len(groups) == 1 && groups[0].size == 1 {
		return selection{node: groups[0].first}
	}
	var sizes []uint32
	for _, group := range groups {
		sizes = append(sizes, group.size)
	}
	nodes := firstNodes(groups)
	scores, failure := score(s.cycle, nodes, sizes)
	return best(nodes, scores, failure)
}

func (s search) key(node string) memoKey {
	key := memoKey{reuse: s.promise.reuse, signature: s.promise.signature, node: node}
	key.skipsFilter, key.priority = s.cycle.skipsFilter, s.cycle.pod.Spec.Priority
	for _, pod := range s.cycle.harness.podsOn(node) {
		key.pods += pod.Metadata.UID + "\x00"
	}
	return key
}

// recall gives each node's answer. The plugin is asked only about the nodes for which none is known.
func recall[T any](
	s search, known map[memoKey]T, nodes []string, ask func(*podCycle, []string) (map[string]T, berth.Status),
) (map[string]T, berth.Status) {
	answers := map[string]T{}
	var unknown []string
	for _, node := range nodes {
		if answer, isKnown := known[s.key(node)]; isKnown {
			answers[node] = answer
		} else {
			unknown = append(unknown, node)
		}
	}
	if unknown == nil {
		return answers, berth.Status{}
	}
	fresh, failure := ask(s.cycle, unknown)
	for node, answer := range fresh {
		answers[node], known[s.key(node)] = answer, answer
	}
	return answers, failure
}

func firstNodes(groups []alike) (nodes []string) {
	for _, group := range groups {
		nodes = append(nodes, group.first)
	}
	return nodes
}

// best gives a tie to the first node.
func best(nodes []string, scores map[string]int64, failure berth.Status) selection {
	if stops(failure) {
		return selection{obstacle: failure}
	}
	return selection{node: slices.MaxFunc(nodes, func(a, b string) int { return int(scores[a] - scores[b]) })}
}
