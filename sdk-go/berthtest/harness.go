// Package berthtest runs the registered plugin under plain `go test`, with no WebAssembly or cluster.
//
// [Harness.Schedule] takes pods through every hook, as a scheduler does. The other methods run a few hooks each, so
// that a test can look in between. A reply that a scheduler would refuse, such as a status that the hook may not
// give, becomes an Error. A method that returns no status fails the test instead.
//
// A manifest is JSON text, or any value that marshals to JSON. The cluster's lists of nominated and preempted pods
// stay empty. Test those with `scheduler-shim simulate`.
//
// The cluster's memory is overwritten after each hook, so a string that a plugin keeps without cloning it turns
// into question marks.
package berthtest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// NoteAuthor is the plugin's name, and so the author of its notes, until a test sets [Harness.Name].
const NoteAuthor = "plugin"

// Harness is one instance of the plugin, and a cluster.
type Harness struct {
	// Name is the plugin's name in its profile, under which it finds its own notes.
	Name string
	// Now is the time that hooks see.
	Now time.Time
	// Store is the plugin's store.
	Store map[string]string
	// Requests holds what the hooks have asked for, in order, such as {"Label", "zone", "a"} or {"Log", "info", "hi"}.
	// docs/internals/abi.md lists the records. A pod's UID is namespace/name, unless its manifest has one.
	Requests [][]string

	t           testing.TB
	serve       func(*abi.Call)
	declaration string
	// objects is by kind and then by name.
	objects        map[string]map[string]*manifest
	devices        map[string][]Device
	deviceRequests []berth.DeviceRequest
	// log is as Requests, which a test may change, with each request's pod.
	log             []request
	revision, views int64
	cycles          uint64
	kubernetesMinor int
}

// New starts the plugin with this guestConfig, or fails the test.
func New(t testing.TB, config string) *Harness {
	t.Helper()
	harness, refusal := Try(t, config)
	if harness == nil {
		t.Fatalf("the plugin refused its config: %s", refusal)
	}
	return harness
}

// Try is as New, but gives nil and the reason if the plugin refuses the config.
func Try(t testing.TB, config string) (harness *Harness, refusal string) {
	t.Helper()
	declaration, err := abi.Declare(abi.Registered)
	if err != nil {
		t.Fatal(err)
	}
	h := &Harness{
		Name:        NoteAuthor,
		Now:         time.UnixMilli(0),
		Store:       map[string]string{},
		t:           t,
		serve:       abi.Registered.NewInstance(),
		declaration: declaration,
		objects:     map[string]map[string]*manifest{},
		devices:     map[string][]Device{},
	}
	var input abi.Records
	input.Put(abi.TagConfig, config)
	reply := h.call(question{hook: abi.HookConfigure, input: input})
	if status := reply.statusOf(reply.Status); !status.IsSuccess() {
		return nil, status.Reason()
	}
	return h, ""
}

// SetKubernetesMinor sets what [berth.Cluster.KubernetesMinor] gives. The version starts unknown.
func (h *Harness) SetKubernetesMinor(minor int) {
	h.kubernetesMinor = minor
	h.revision++
}

// Apply adds objects to the cluster, or replaces them. A pod with a spec.nodeName is bound there.
func (h *Harness) Apply(manifests ...any) {
	h.t.Helper()
	for _, source := range manifests {
		h.put(h.parse(source))
	}
}

// Delete removes an object from the cluster.
func (h *Harness) Delete(manifest any) {
	h.t.Helper()
	h.remove(h.parse(manifest))
}

// Schedule adds pods to the cluster and schedules them, with every hook in a scheduler's order. The outcomes are
// in the order of the pods. Bound pods stay on their nodes, and victims are deleted.
//
// The profile is this plugin, DefaultPreemption and DefaultBinder, so nothing else checks that a pod fits. When the
// queue is empty, time passes until each waiting pod has been allowed or has timed out.
//
// Unlike a scheduler, the harness tries a pod again only after evicting for it, knows no disruption budgets,
// neither backtracks nor preempts for a group, and does not mark devices as allocated.
func (h *Harness) Schedule(pods ...any) []Outcome {
	h.t.Helper()
	var added []*manifest
	for _, source := range pods {
		pod := h.parse(source)
		if slices.ContainsFunc(added, pod.isSame) {
			h.t.Fatalf("two of the pods are named %s", pod.Metadata.Name)
		}
		h.put(pod)
		added = append(added, pod)
	}
	return schedule(h, added)
}

// Attempt adds a pod to the cluster, and runs PreEnqueue, PreFilter, Filter, PreScore and Score for it. Even a lone
// feasible node is scored, as for `explain`.
func (h *Harness) Attempt(pod any) *Attempt {
	h.t.Helper()
	return attempt(h.begin(pod))
}

// SortKey adds a pod to the cluster, and gives its place in the queue.
func (h *Harness) SortKey(pod any) [4]int64 {
	h.t.Helper()
	key, status := sortKey(h.begin(pod))
	h.mustNotFail(abi.HookQueueSort, status)
	return key
}

// QueueShare adds a pod to the cluster, and gives its share, if it has one.
func (h *Harness) QueueShare(pod any) (name string, standing int64) {
	h.t.Helper()
	share, status := queueShare(h.begin(pod))
	h.mustNotFail(abi.HookQueueShare, status)
	return share.name, share.standing
}

// MoveCost adds a pod to the cluster, and gives what moving it costs, or the status that forbids that.
func (h *Harness) MoveCost(pod any) (uint32, berth.Status) {
	h.t.Helper()
	answer := h.begin(pod).ask(question{hook: abi.HookMoveCost})
	return uint32(answer.Values[0]), answer.status
}

// FormGroup adds a pod to the cluster, and gives its group, or nil and the reason why it has none.
func (h *Harness) FormGroup(pod any) (*Group, berth.Status) {
	h.t.Helper()
	formed, status := formGroup(h.begin(pod))
	if formed == nil {
		return nil, status
	}
	return &formed.Group, status
}

func (h *Harness) begin(source any) *podCycle {
	h.t.Helper()
	pod := h.parse(source)
	h.put(pod)
	return beginCycle(h, pod)
}

func (h *Harness) mustNotFail(hook uint32, status berth.Status) {
	h.t.Helper()
	if stops(status) {
		h.t.Fatalf("%s failed: %s", abi.Hooks[hook].Name, status.Reason())
	}
}

func (h *Harness) remove(object *manifest) {
	delete(h.objects[object.kindKey()], object.nameKey())
	h.revision++
}

func (h *Harness) parse(source any) *manifest {
	h.t.Helper()
	text, err := json.Marshal(source)
	if plain, isText := source.(string); isText {
		text = []byte(plain)
	}
	var object *manifest
	if err == nil {
		object, err = parseManifest(text)
	}
	if err != nil {
		h.t.Fatalf("bad manifest %s: %v", text, err)
	}
	return object
}

func (h *Harness) put(object *manifest) {
	if h.objects[object.kindKey()] == nil {
		h.objects[object.kindKey()] = map[string]*manifest{}
	}
	h.revision++
	object.revision, object.arrival = h.revision, h.revision
	if earlier := h.objects[object.kindKey()][object.nameKey()]; earlier != nil {
		object.arrival = earlier.arrival
	}
	h.objects[object.kindKey()][object.nameKey()] = object
}

// ofKind gives the nodes or the pods, sorted by name.
func (h *Harness) ofKind(kind string) (sorted []*manifest) {
	objects := h.objects["v1\x00"+kind]
	for _, name := range sortedKeys(objects) {
		sorted = append(sorted, objects[name])
	}
	return sorted
}

func (h *Harness) podsOn(node string) []*manifest {
	isElsewhere := func(pod *manifest) bool { return pod.Spec.NodeName != node || !pod.podState().IsPlaced() }
	return slices.DeleteFunc(h.ofKind("Pod"), isElsewhere)
}

// nodeNames is sorted, which is also the order of the nodes' indexes.
func (h *Harness) nodeNames() []string { return namesOf(h.ofKind("Node")) }

// nodesInOrder names the nodes in order of arrival, by which a scheduler breaks ties.
func (h *Harness) nodesInOrder() []string {
	nodes := h.ofKind("Node")
	slices.SortFunc(nodes, func(a, b *manifest) int { return cmp.Compare(a.arrival, b.arrival) })
	return namesOf(nodes)
}

func (h *Harness) has(hook uint32) bool {
	return !abi.Hooks[hook].IsDeclared || h.declares("hook "+abi.Hooks[hook].Name)
}

func (h *Harness) evictsAnyPriority() bool { return h.declares("needs EvictAnyPriority") }

func (h *Harness) declares(line string) bool { return strings.Contains(h.declaration, "\n"+line+"\n") }

func (h *Harness) reads(object *manifest) bool {
	return strings.Contains(h.declaration, "read "+object.APIVersion+" "+object.Kind+" ")
}
