package berth_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	berth "berth.dev/sdk"
	"berth.dev/sdk/berthtest"
	"berth.dev/sdk/internal/abi"
)

func register[Plugin any](plugin Plugin, needs berth.Needs) {
	berth.Register(func(struct{ Most int }) (Plugin, error) { return plugin, nil }, needs)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

const (
	node = `{"kind": "Node", "metadata": {"name": "a", "labels": {"zone": "north"}}, "status": {"allocatable": {"cpu": 4}}}`
	db   = `{"kind": "Pod", "metadata": {"name": "db", "namespace": "a-long-name", "labels": {"app": "db"}},
		"spec": {"nodeName": "a", "containers": [{"resources": {"requests": {"cpu": "300m"}}}]}}`
	web = `{"kind": "Pod", "metadata": {"name": "web"}, "spec": {"priority": 5}}`
)

type filterFunc func(*berth.Cycle, berth.Pod, berth.Node)

func (f filterFunc) Filter(cycle *berth.Cycle, pod berth.Pod, node berth.Node) berth.Status {
	f(cycle, pod, node)
	return berth.Status{}
}

func inFilter(t *testing.T, look filterFunc) {
	register(look, berth.Needs{})
	harness := berthtest.New(t, "")
	harness.Apply(node, db)
	equal(t, harness.Attempt(web).Feasible, []string{"a"})
}

func TestReadingANodeAllocatesNothing(t *testing.T) {
	inFilter(t, func(_ *berth.Cycle, pod berth.Pod, node berth.Node) {
		var total int64
		allocations := testing.AllocsPerRun(1, func() {
			total = node.Allocatable().MilliCPU + int64(len(node.Label("zone")+pod.Label("absent")))
			for other := range node.Pods().All() {
				total += other.Requests().Get("cpu") + other.Requests().Get("example.com/absent")
			}
		})
		equal(t, allocations, 0)
		equal(t, total, 4305)
	})
}

func TestLabelsWithKeysOfOneLengthAreToldApart(t *testing.T) {
	inFilter(t, func(_ *berth.Cycle, _ berth.Pod, node berth.Node) {
		equal(t, []string{node.Label("zone"), node.Label("rack"), node.Label("zone")}, []string{"north", "", "north"})
	})
}

func TestTheHarnessSpoilsAStringThatIsKeptWithoutAClone(t *testing.T) {
	var kept string
	inFilter(t, func(_ *berth.Cycle, _ berth.Pod, node berth.Node) { kept = node.Label("zone") })
	equal(t, kept, "?????")
}

// loner keeps away from databases anywhere in the cluster.
type loner struct{}
type databases struct{ count int }

func (d databases) Clone() berth.StateData { return &d }

func (loner) PreFilter(cycle *berth.Cycle, _ berth.Pod) berth.Status {
	state := &databases{}
	for same := range cycle.Cluster().SameLabelPodsWith("app", "db").All() {
		state.count += same.Pods().Len()
		cycle.Store().Set(same.Namespace(), same.Labels().Get("app"))
	}
	cycle.SetState(state)
	return berth.Status{}
}

func (loner) RemovePod(cycle *berth.Cycle, _, _ berth.Pod, _ berth.Node) berth.Status {
	cycle.State().(*databases).count--
	return berth.Status{}
}

func (loner) Filter(cycle *berth.Cycle, _ berth.Pod, _ berth.Node) berth.Status {
	if count := cycle.State().(*databases).count; count > 0 {
		return berth.NewStatus(berth.Unschedulable, fmt.Sprint(count, " near"))
	}
	return berth.Status{}
}

func (loner) ChooseVictims(_ *berth.Cycle, _ berth.Pod, _ berth.Node, victims []berth.Victim) []berth.Victim {
	victims[0].Reluctance = 7
	return victims
}

func (loner) ChooseDevices(_ *berth.Cycle, _ berth.Pod, _ berth.Node, _ berth.DeviceRequest, all []berth.Device) []berth.Device {
	return all[1:]
}

func TestADryRunWorksOnACloneOfTheState(t *testing.T) {
	register(loner{}, berth.Needs{})
	harness := berthtest.New(t, "")
	harness.Apply(node, db)
	attempt := harness.Attempt(web)
	equal(t, harness.Store, map[string]string{"a-long-name": "db"})
	equal(t, attempt.DryRun("a", nil, []any{db}), berth.Status{})
	equal(t, attempt.DryRun("a", nil, nil), berth.NewStatus(berth.Unschedulable, "1 near"))
	equal(t, attempt.ChooseVictims("a"), map[string]uint32{"db": 7})
}

func TestDevicesAreChosenAmongThoseOfTheClass(t *testing.T) {
	register(loner{}, berth.Needs{})
	harness, gpu := berthtest.New(t, ""), []string{"gpu"}
	harness.Apply(node)
	harness.SetDevices("a", berthtest.Device{Name: "x", Classes: gpu}, berthtest.Device{Name: "y", Classes: gpu}, berthtest.Device{Name: "nic"})
	harness.SetDeviceRequests(berth.DeviceRequest{Claim: "claim", Name: "card", Class: "gpu", Count: 1})
	equal(t, harness.Attempt(web).ChooseDevices("a"), [][]string{{"y"}})
}

func TestABadConfigIsRefusedWithItsField(t *testing.T) {
	register(loner{}, berth.Needs{})
	for config, hint := range map[string]string{`{"typo": 1}`: "typo", `{"most": "x"}`: "Most", "most: 1": "not JSON"} {
		if _, refusal := berthtest.Try(t, config); !strings.Contains(refusal, hint) {
			t.Errorf("%s gives %q", config, refusal)
		}
	}
}

func TestTheDeclarationListsHooksAndNeeds(t *testing.T) {
	register(filterFunc(nil), berth.Needs{Reads: []berth.Kind{berth.PodKind}, RetryOn: []berth.Change{berth.OnNodeAdded}})
	declaration, _ := abi.Declare(abi.Registered)
	equal(t, declaration, "abi 1\nhook Filter\nevent NODE_ADDED\nread v1 Pod pods\n")
}

type misspelt struct{ loner }

func (misspelt) Score(berth.Node) int64 { return 0 }

func TestAHookWithTheWrongSignatureIsRefused(t *testing.T) {
	register(misspelt{}, berth.Needs{})
	if _, err := abi.Declare(abi.Registered); err == nil || !strings.Contains(err.Error(), "its Score must be") {
		t.Errorf("got %v", err)
	}
}

func TestAPluginSeesTheClustersVersionAndAPodsVolumeImages(t *testing.T) {
	var minors []int
	register(filterFunc(func(cycle *berth.Cycle, pod berth.Pod, _ berth.Node) {
		minors = append(minors, cycle.Cluster().KubernetesMinor())
		equal(t, slices.Collect(pod.VolumeImages()), []string{"models/large:1"})
	}), berth.Needs{})
	const mounting = `{"kind": "Pod", "metadata": {"name": "web"},
		"spec": {"volumes": [{"emptyDir": {}}, {"image": {"reference": "models/large:1"}}]}}`
	harness := berthtest.New(t, "")
	harness.Apply(node)
	harness.Attempt(mounting)
	harness.SetKubernetesMinor(36)
	harness.Attempt(mounting)
	equal(t, slices.Compact(minors), []int{0, 36})
}
