package berthtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	berth "berth.dev/sdk"
)

// manifest is an object, with the fields of nodes and pods that the harness models.
type manifest struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, Namespace, UID string
		Labels, Annotations  map[string]string
		CreationTimestamp    time.Time
		DeletionTimestamp    *time.Time
		OwnerReferences      []owner
	}
	Spec   spec
	Status status

	document any
	// revision and arrival are the harness's revision at the object's last and first Apply.
	revision, arrival int64
	// state and placedAt are set for a pod that the harness has placed.
	state    berth.PodState
	placedAt time.Time
}

type spec struct {
	Unschedulable                             bool
	Taints                                    []taint
	NodeName, SchedulerName, PreemptionPolicy string
	Priority, ActiveDeadlineSeconds           int
	NodeSelector                              map[string]string
	Tolerations                               []taint
	InitContainers, Containers                []container
	Overhead                                  amounts
	SchedulingGates                           []struct{ Name string }
	SchedulingGroup                           struct{ PodGroupName string }
	HostNetwork                               bool
	Volumes                                   []volume
	ResourceClaims                            []claimName
	Affinity                                  affinity
	TopologySpreadConstraints                 []spreadConstraint
}

type status struct {
	Phase, QOSClass       string
	StartTime             time.Time
	ResourceClaimStatuses []claimName
	Allocatable           amounts
	Conditions            []struct{ Type, Status string }
	Images                []struct {
		Names     []string
		SizeBytes int64
	}
}

type owner struct {
	APIVersion, Kind, Name, UID string
	Controller                  bool
}

// taint is a taint or a toleration.
type taint struct{ Key, Operator, Value, Effect string }

type container struct {
	Name, Image, RestartPolicy string
	Resources                  struct{ Requests, Limits amounts }
	Ports                      []port
}

// requests gives the container's requests. For a resource that the container does not name, it has the default.
func (c container) requests(defaults amounts) amounts {
	own := amounts{}
	// The API server defaults a request to its limit.
	for _, source := range []amounts{defaults, c.Resources.Limits, c.Resources.Requests} {
		maps.Copy(own, source)
	}
	return own
}

// amounts has cpu in millicores, and other resources in whole units.
type amounts map[string]int64

func (a *amounts) UnmarshalJSON(text []byte) error {
	var quantities map[string]json.RawMessage
	if err := json.Unmarshal(text, &quantities); err != nil {
		return err
	}
	*a = amounts{}
	for name, text := range quantities {
		quantity, err := berth.ParseQuantity(strings.Trim(string(text), `"`))
		if err != nil {
			return err
		}
		(*a)[name] = quantity.Value()
		if name == "cpu" {
			(*a)[name] = quantity.MilliValue()
		}
	}
	return nil
}

func (a amounts) add(other amounts) {
	for name, value := range other {
		a[name] += value
	}
}

func (a amounts) scalars() amounts {
	scalars := amounts{}
	scalars.add(a)
	for _, name := range []string{"cpu", "memory", "ephemeral-storage", "pods"} {
		delete(scalars, name)
	}
	return scalars
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func parseManifest(text []byte) (*manifest, error) {
	m := &manifest{}
	if err := decode(text, &m.document); err != nil {
		return nil, err
	}
	// Only a node's and a pod's spec and status have the shapes above.
	header := struct{ APIVersion, Kind, Metadata any }{&m.APIVersion, &m.Kind, &m.Metadata}
	if err := decode(text, &header); err != nil {
		return nil, err
	}
	if m.Kind == "" || m.Metadata.Name == "" {
		return nil, errors.New("it needs a kind and a metadata.name")
	}
	m.APIVersion = cmp.Or(m.APIVersion, "v1")
	if m.Kind == "Pod" {
		m.Metadata.Namespace = cmp.Or(m.Metadata.Namespace, "default")
		m.Metadata.UID = cmp.Or(m.Metadata.UID, m.Metadata.Namespace+"/"+m.Metadata.Name)
	}
	if m.Kind == "Pod" || m.Kind == "Node" {
		return m, decode(text, m)
	}
	return m, nil
}

func (m *manifest) kindKey() string { return m.APIVersion + "\x00" + m.Kind }
func (m *manifest) nameKey() string { return m.Metadata.Namespace + "\x00" + m.Metadata.Name }

func (m *manifest) isSame(other *manifest) bool { return m.nameKey() == other.nameKey() }
func (m *manifest) mayPreempt() bool            { return m.Spec.PreemptionPolicy != "Never" }

func namesOf(objects []*manifest) (names []string) {
	for _, object := range objects {
		names = append(names, object.Metadata.Name)
	}
	return names
}

// withUID gives the object with a UID, or nil.
func withUID(objects []*manifest, uid string) *manifest {
	for _, object := range objects {
		if object.Metadata.UID == uid {
			return object
		}
	}
	return nil
}

func (m *manifest) podState() berth.PodState {
	switch {
	case m.Status.Phase == "Succeeded" || m.Status.Phase == "Failed":
		return berth.StateFinished
	case m.Spec.NodeName != "":
		return cmp.Or(m.state, berth.StateBound)
	}
	return berth.StatePending
}

// requests adds up a pod's requests as kube-scheduler does. A container that names no amount has the default.
func (m *manifest) requests(defaults amounts) amounts {
	total, peak := amounts{}, amounts{}
	for _, c := range m.Spec.InitContainers {
		if c.RestartPolicy == "Always" {
			total.add(c.requests(defaults))
			continue
		}
		for name, value := range c.requests(defaults) {
			peak[name] = max(peak[name], total[name]+value)
		}
	}
	for _, c := range m.Spec.Containers {
		total.add(c.requests(defaults))
	}
	for name, value := range peak {
		total[name] = max(total[name], value)
	}
	total.add(m.Spec.Overhead)
	return total
}

var scoringDefaults = amounts{"cpu": 100, "memory": 200 << 20}
