// Uses every hook, and logs what it reads. tests/plugins/conformance must do the same, line for line.
//
// A pod's `role` label says what happens to the pod, and its other labels can make a hook misbehave.
package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	berth "berth.dev/sdk"
)

var configMaps = berth.Kind{APIVersion: "v1", Kind: "ConfigMap", Resource: "configmaps"}

type conformance struct {
	Closed string `json:"closed"`
}

type state struct{ noisyPods int }

func (s state) Clone() berth.StateData { return &s }

func stateOf(cycle *berth.Cycle) *state { return cycle.State().(*state) }

func role(pod berth.Pod) string { return pod.Label("role") }

func say(cycle *berth.Cycle, parts ...any) berth.Status {
	cycle.Log(berth.LevelInfo, words(parts...))
	return berth.Status{}
}

// answer logs the call, and then does what the pod's labels say.
func answer(cycle *berth.Cycle, pod berth.Pod, hook string, details ...any) berth.Status {
	say(cycle, append([]any{hook}, details...)...)
	return follow(cycle, pod, hook)
}

func (conformance) PreEnqueue(cycle *berth.Cycle, pod berth.Pod) berth.Status {
	if role(pod) == "gated" {
		return berth.NewStatus(berth.UnschedulableAndUnresolvable, "gated")
	}
	return answer(cycle, pod, "PreEnqueue")
}

func (conformance) SortKey(cycle *berth.Cycle, pod berth.Pod) [4]int64 {
	say(cycle, "QueueSort")
	return [4]int64{-int64(pod.Priority()), -pod.Requests().MilliCPU}
}

func (conformance) QueueShare(_ *berth.Cycle, pod berth.Pod) (string, int64) {
	if role(pod) == "patient" {
		return "patient", 1
	}
	return "", 0
}

func (conformance) MoveCost(_ *berth.Cycle, pod berth.Pod) (uint32, berth.Status) {
	switch role(pod) {
	case "rooted":
		return 0, berth.NewStatus(berth.UnschedulableAndUnresolvable, "it is rooted")
	case "dear":
		return 5, berth.Status{}
	}
	return 0, berth.Status{}
}

func (conformance) FormGroup(cycle *berth.Cycle, pod berth.Pod) (*berth.Group, berth.Status) {
	if role(pod) != "member" {
		return nil, berth.Status{}
	}
	var members []berth.Pod
	for same := range cycle.Cluster().SameLabelPodsWith("role", "member").All() {
		members = slices.AppendSeq(members, same.Pods().All())
	}
	domain := berth.Domain{Name: "zone a"}
	for node := range cycle.Cluster().Nodes().All() {
		if node.Label("zone") == "a" {
			domain.Nodes = append(domain.Nodes, node)
		}
	}
	group := &berth.Group{Name: "members", Members: members, Domains: []berth.Domain{domain}}
	return group, say(cycle, "FormGroup", len(members))
}

func (conformance) PreFilter(cycle *berth.Cycle, pod berth.Pod) berth.Status {
	switch role(pod) {
	case "panics":
		panic("the plugin is out of its depth")
	case "described":
		for _, line := range describeEverything(cycle, pod) {
			say(cycle, line)
		}
	case "limited":
		cycle.LimitToNodes("n1")
	}
	cycle.SetState(&state{})
	for same := range cycle.Cluster().SameLabelPodsWith("role", "noisy").All() {
		for _, count := range same.Placements() {
			stateOf(cycle).noisyPods += count
		}
	}
	cycle.LeaveNote("greeting", "hello")
	return answer(cycle, pod, "PreFilter", list(slices.Values(cycle.PodsToPlace()), berth.Pod.Name))
}

func (conformance) Sign(_ *berth.Cycle, pod berth.Pod, signature *berth.Signature) berth.Reuse {
	signature.AddString(role(pod))
	switch role(pod) {
	case "replica":
		return berth.ReuseScorePerGroup
	case "per-node":
		return berth.ReusePerNode
	case "per-group":
		return berth.ReusePerGroup
	case "score-only":
		return berth.ReuseScoreOnly
	}
	return berth.ReuseNever
}

func (conformance) NodeGroup(cycle *berth.Cycle, _ berth.Pod, node berth.Node) int32 {
	say(cycle, "NodeGroup", node.Name())
	return int32(node.Allocatable().MilliCPU)
}

func (c conformance) Filter(cycle *berth.Cycle, pod berth.Pod, node berth.Node) berth.Status {
	if node.Label("zone") == c.Closed {
		return berth.NewStatus(berth.UnschedulableAndUnresolvable, "closed")
	}
	if role(pod) == "quiet" && stateOf(cycle).noisyPods > 0 {
		return berth.NewStatus(berth.Unschedulable, "too noisy")
	}
	if pod.Label("Filter") != "" {
		return answer(cycle, pod, "Filter", node.Name())
	}
	return berth.Status{}
}

func (conformance) AddPod(cycle *berth.Cycle, _, added berth.Pod, node berth.Node) berth.Status {
	if role(added) == "noisy" {
		stateOf(cycle).noisyPods++
	}
	return say(cycle, "AddPod", added.Name(), node.Name(), stateOf(cycle).noisyPods)
}

func (conformance) RemovePod(cycle *berth.Cycle, _, removed berth.Pod, node berth.Node) berth.Status {
	if role(removed) == "noisy" {
		stateOf(cycle).noisyPods--
	}
	return say(cycle, "RemovePod", removed.Name(), node.Name(), stateOf(cycle).noisyPods)
}

func (conformance) ChooseVictims(cycle *berth.Cycle, _ berth.Pod, node berth.Node, all []berth.Victim) []berth.Victim {
	say(cycle, "ChooseVictims", node.Name(), list(slices.Values(all), func(it berth.Victim) string { return it.Pod.Name() }))
	return slices.DeleteFunc(all, func(it berth.Victim) bool { return it.Pod.Label("protected") != "" })
}

func (conformance) PostFilter(cycle *berth.Cycle, pod berth.Pod, nodes berth.List[berth.Node], codes []berth.Code) berth.Status {
	var verdicts []string
	for i, code := range codes {
		verdicts = append(verdicts, fmt.Sprintf("%s=%d", nodes.At(i).Name(), code))
	}
	status := answer(cycle, pod, "PostFilter", sorted(verdicts), stateOf(cycle).noisyPods)
	if pod.Label("PostFilter") != "" {
		return status
	}
	return berth.NewStatus(berth.Unschedulable, "no room made")
}

func (conformance) PreScore(cycle *berth.Cycle, pod berth.Pod, nodes berth.List[berth.Node]) berth.Status {
	var sizes []string
	for i := range nodes.Len() {
		sizes = append(sizes, fmt.Sprintf("%s=%d", nodes.At(i).Name(), cycle.GroupSize(i)))
	}
	return answer(cycle, pod, "PreScore", sorted(sizes))
}

func (conformance) Score(_ *berth.Cycle, _ berth.Pod, node berth.Node) (int64, berth.Status) {
	return node.Allocatable().MilliCPU, berth.Status{}
}

func (conformance) NormalizeScore(cycle *berth.Cycle, pod berth.Pod, _ berth.List[berth.Node], scores []int64) berth.Status {
	if pod.Label("Score") != "raw" {
		berth.Normalize(scores, false)
	}
	return say(cycle, "NormalizeScore", list(slices.Values(scores), func(it int64) string { return words(it) }))
}

func (conformance) ChooseDevices(
	cycle *berth.Cycle, _ berth.Pod, _ berth.Node, request berth.DeviceRequest, devices []berth.Device,
) []berth.Device {
	slices.SortFunc(devices, func(a, b berth.Device) int { return strings.Compare(b.Name(), a.Name()) })
	say(cycle, "ChooseDevices", describeChoice(request, devices[0]))
	return devices
}

func (conformance) Reserve(cycle *berth.Cycle, pod berth.Pod, node string) berth.Status {
	last, found := cycle.Store().Get("last")
	if !found {
		last = "nobody"
	}
	cycle.Store().Set("last", pod.Name())
	return answer(cycle, pod, "Reserve", node, "after", last)
}

func (conformance) Unreserve(cycle *berth.Cycle, _ berth.Pod, node string) {
	say(cycle, "Unreserve", node)
}

func (conformance) Permit(cycle *berth.Cycle, pod berth.Pod, node string) berth.Status {
	switch role(pod) {
	case "waits":
		return berth.WaitFor(7 * time.Second)
	case "allows":
		for waiting := range cycle.Cluster().WaitingPods().All() {
			cycle.Allow(waiting)
		}
	}
	return answer(cycle, pod, "Permit", node)
}

func (conformance) PreBind(cycle *berth.Cycle, pod berth.Pod, node string) berth.Status {
	note, _ := cycle.Note("conformance", "greeting")
	return answer(cycle, pod, "PreBind", node, note)
}

func (conformance) Bind(cycle *berth.Cycle, pod berth.Pod, node string) berth.Status {
	return answer(cycle, pod, "Bind", node)
}

func (conformance) PostBind(cycle *berth.Cycle, _ berth.Pod, node string) {
	say(cycle, "PostBind", node)
	cycle.Event(berth.EventNormal, "Conformed", "all is well")
}

func init() {
	create := func(config conformance) (conformance, error) { return config, nil }
	berth.Register(create, berth.Needs{Reads: []berth.Kind{configMaps, berth.NodeKind}})
}

func main() { berth.Main() }
