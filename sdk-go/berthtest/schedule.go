package berthtest

import (
	"maps"
	"slices"
	"strings"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// Outcome is what became of one pod in [Harness.Schedule].
type Outcome struct {
	// Node is the node to which the pod was bound, or "".
	Node string
	// Status is Success if the pod was bound, and otherwise what stopped it. If no node fits, each line is one reason.
	Status berth.Status
	// Devices names the devices that the pod got.
	Devices []string
	// Victims names the pods that were evicted for the pod.
	Victims []string
	// Requests holds what the plugin asked for in the pod's cycles, as in [Harness.Requests].
	Requests [][]string
}

// scheduler takes some pods through every hook, in the order of a real scheduler.
type scheduler struct {
	harness  *Harness
	queue    queue
	memo     memo
	bindings bindings
	// nominations has the node on which room has been made for a pod.
	nominations map[*manifest]string
	outcomes    map[*manifest]*Outcome
}

func schedule(h *Harness, pods []*manifest) []Outcome {
	s := &scheduler{harness: h, queue: queue{harness: h}, memo: newMemo()}
	s.bindings = bindings{harness: h, finish: s.finish}
	s.nominations, s.outcomes = map[*manifest]string{}, map[*manifest]*Outcome{}
	h.log = nil
	outcomes := make([]Outcome, len(pods))
	for i, pod := range pods {
		s.outcomes[pod] = &outcomes[i]
		outcomes[i].Status = s.queue.admit(pod)
	}
	for {
		s.bindings.settle()
		if pod := s.queue.pop(); pod != nil {
			s.attempt(beginCycle(h, pod))
		} else if !s.bindings.expireFirst() {
			break
		}
	}
	for _, request := range h.log {
		outcome := s.outcomes[request.pod]
		outcome.Requests = append(outcome.Requests, request.words)
	}
	return outcomes
}

func (s *scheduler) finish(p *placement, status berth.Status) {
	outcome := s.outcomes[p.cycle.pod]
	if outcome.Status = status; status.IsSuccess() {
		outcome.Node, outcome.Devices = p.cycle.pod.Spec.NodeName, p.devices
	}
}

func (s *scheduler) attempt(c *podCycle) {
	switch group, status := formGroup(c); {
	case group != nil:
		s.attemptGroup(c, group)
	case status.IsRejected():
		s.postFilter(c, sameStatus(s.harness.nodeNames(), status))
	case stops(status):
		s.outcomes[c.pod].Status = status
	default:
		s.attemptAlone(c)
	}
}

func (s *scheduler) attemptAlone(c *podCycle) {
	switch found := s.findNode(c, nil); {
	case found.node != "":
		placed, status := reserve(c, found.node)
		if s.outcomes[c.pod].Status = status; placed != nil {
			s.bindings.permit([]*placement{placed}, maxPermitWait)
		}
	case found.rejections != nil:
		s.postFilter(c, found.rejections)
	default:
		c.end()
		s.outcomes[c.pod].Status = found.obstacle
	}
}

// findNode runs PreFilter to Score. A pod by itself has a nil domain.
func (s *scheduler) findNode(c *podCycle, domain []string) selection {
	isOutside := func(node string) bool { return domain != nil && !slices.Contains(domain, node) }
	nodes := slices.DeleteFunc(s.harness.nodesInOrder(), isOutside)
	before := preFilter(c, nodes, nil)
	if before.isHopeless || before.status.Code() == berth.Error {
		return selection{obstacle: before.status}
	}
	if len(nodes) == 0 {
		return selection{obstacle: berth.NewStatus(berth.UnschedulableAndUnresolvable, "no nodes available to schedule pods")}
	}
	nominated := s.nominations[c.pod]
	delete(s.nominations, c.pod)
	search := search{cycle: c, memo: s.memo}
	if domain == nil && len(before.rejections) == 0 && nominated == "" {
		var failure berth.Status
		if search.promise, failure = sign(c); stops(failure) {
			return selection{obstacle: failure}
		}
	}

	// The nominated node is tried first, by itself.
	rounds := [][]string{before.left}
	if i := slices.Index(before.left, nominated); i >= 0 {
		rounds = [][]string{{nominated}, slices.Delete(before.left, i, i+1)}
	}
	for _, nodes := range rounds {
		found := search.run(nodes)
		if found.rejections == nil {
			return found
		}
		maps.Copy(before.rejections, found.rejections)
	}
	return selection{rejections: before.rejections}
}

// postFilter queues the pod again if victims have left for it.
func (s *scheduler) postFilter(c *podCycle, rejections statuses) {
	outcome := s.outcomes[c.pod]
	room, status := makeRoom(c, rejections)
	c.end()
	if len(room.victims) == 0 {
		outcome.Status = noFit(rejections, status)
		return
	}
	for _, victim := range room.victims {
		outcome.Victims = append(outcome.Victims, victim.Metadata.Name)
		if !s.bindings.reject(victim.Metadata.UID, "preempted") {
			s.harness.remove(victim)
		}
	}
	s.nominations[c.pod] = room.node
	outcome.Status = s.queue.admit(c.pod)
}

// attemptGroup takes the cycle of the member whose turn has come.
func (s *scheduler) attemptGroup(c *podCycle, group *formedGroup) {
	defer c.end()
	isMember := func(pod *manifest) bool { return slices.Contains(group.Members, pod.Metadata.UID) }
	members := append([]*manifest{c.pod}, s.queue.take(isMember)...)
	if obstacle := s.placeGroup(c, group, members); stops(obstacle) {
		for _, member := range members {
			s.outcomes[member].Status = obstacle
		}
	}
}

func (s *scheduler) placeGroup(c *podCycle, group *formedGroup, members []*manifest) (obstacle berth.Status) {
	needed := max(1, group.Needed)
	if len(members) < needed {
		return berth.NewStatus(berth.UnschedulableAndUnresolvable, "too few members are pending")
	}
	var fewest abi.Records
	for _, member := range members[:needed] {
		fewest.Put(abi.TagMember, member.Metadata.UID, member.Metadata.Name)
	}
	if total := preFilter(c, nil, fewest); total.isHopeless || total.status.Code() == berth.Error {
		return total.status
	}
	domains := group.Domains
	if domains == nil {
		domains = [][]string{nil}
	}
	for _, domain := range domains {
		var placements []*placement
		if placements, obstacle = s.tryDomain(members, needed, domain); placements != nil {
			s.bindings.permit(placements, group.timeout)
			return berth.Status{}
		}
		if obstacle.Code() == berth.Error {
			break
		}
	}
	return obstacle
}

// tryDomain reserves the members that fit. If too few do, it unreserves them, and gives the last obstacle.
func (s *scheduler) tryDomain(members []*manifest, needed int, domain []string) ([]*placement, berth.Status) {
	if domain == nil {
		domain = s.harness.nodeNames()
	}
	var placements []*placement
	spares := len(members) - needed
	for _, member := range members {
		placed, status := s.placeMember(beginCycle(s.harness, member), domain)
		if s.outcomes[member].Status = status; placed != nil {
			placements = append(placements, placed)
		} else if spares--; spares < 0 || status.Code() == berth.Error {
			for _, p := range slices.Backward(placements) {
				p.unreserve()
			}
			s.bindings.dropRequests()
			return nil, status
		}
	}
	return placements, berth.Status{}
}

func (s *scheduler) placeMember(c *podCycle, domain []string) (*placement, berth.Status) {
	found := s.findNode(c, domain)
	if found.node != "" {
		return reserve(c, found.node)
	}
	c.end()
	if found.rejections != nil {
		return nil, noFit(found.rejections, berth.Status{})
	}
	return nil, found.obstacle
}

// noFit gives the nodes' distinct reasons, and then PostFilter's.
func noFit(rejections statuses, postFilter berth.Status) berth.Status {
	distinct := map[string]bool{}
	for _, status := range rejections {
		distinct[status.Reason()] = true
	}
	reasons := append(sortedKeys(distinct), postFilter.Reason())
	reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
	return berth.NewStatus(berth.Unschedulable, strings.Join(reasons, "\n"))
}
