package berthtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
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
	revision int64
	// A pod's state, if it is not the one that its manifest implies.
	state berth.PodState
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
}

type status struct {
	Phase       string
	Allocatable amounts
	Conditions  []struct{ Type, Status string }
	Images      []struct {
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
	of := func(c container) amounts {
		own := amounts{}
		// The API server defaults a request to its limit.
		for _, source := range []amounts{defaults, c.Resources.Limits, c.Resources.Requests} {
			for name, value := range source {
				own[name] = value
			}
		}
		return own
	}
	total, peak := amounts{}, amounts{}
	for _, c := range m.Spec.InitContainers {
		if c.RestartPolicy == "Always" {
			total.add(of(c))
			continue
		}
		for name, value := range of(c) {
			peak[name] = max(peak[name], total[name]+value)
		}
	}
	for _, c := range m.Spec.Containers {
		total.add(of(c))
	}
	for name, value := range peak {
		total[name] = max(total[name], value)
	}
	total.add(m.Spec.Overhead)
	return total
}

var scoringDefaults = amounts{"cpu": 100, "memory": 200 << 20}
