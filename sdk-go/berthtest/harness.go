// Package berthtest runs the registered plugin under plain `go test`, with no WebAssembly or cluster.
//
// A manifest is JSON text, or any value that marshals to it. Documents are whole, but the typed views of a pod's
// affinities, spread constraints, host ports, volumes, resource claims, QOS and start time are left empty, as are
// the nominated and preempted pods. Test those with `scheduler-shim simulate`.
//
// The cluster's memory is overwritten after each hook, so a string that a plugin keeps without cloning it turns
// into question marks.
package berthtest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// Harness is one instance of the plugin, and a cluster.
type Harness struct {
	// Now is the time that hooks see.
	Now time.Time
	// Store is the plugin's store.
	Store map[string]string
	// Requests holds what the hooks have asked for, in order, such as {"Label", "zone", "a"} or {"Log", "info", "hi"}.
	// docs/abi.md lists the records. A pod's UID is namespace/name, unless its manifest has one.
	Requests [][]string

	t           testing.TB
	serve       func(*abi.Call)
	declaration string
	// objects is by kind and then by name.
	objects  map[string]map[string]*manifest
	devices  map[string][]Device
	requests []berth.DeviceRequest
	revision int64
	cycles   uint64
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
	if status := h.call(question{hook: abi.HookConfigure, input: input}).status(); !status.IsSuccess() {
		return nil, status.Reason()
	}
	return h, ""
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
	object := h.parse(manifest)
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
	object.revision = h.revision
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

func (h *Harness) nodeNames() (names []string) {
	for _, node := range h.ofKind("Node") {
		names = append(names, node.Metadata.Name)
	}
	return names
}

func (h *Harness) declares(line string) bool { return strings.Contains(h.declaration, "\n"+line+"\n") }

func (h *Harness) reads(object *manifest) bool {
	return strings.Contains(h.declaration, "read "+object.APIVersion+" "+object.Kind+" ")
}
