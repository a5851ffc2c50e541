package main

import (
	"encoding/json"
	"os"
	"testing"

	berth "berth.dev/sdk"
	"berth.dev/sdk/berthtest"
)

// job is one case, as tests/tests/conformance/harnesses.rs prepares it.
type job struct {
	Config        json.RawMessage
	Objects, Pods []json.RawMessage
	Devices       map[string][]struct {
		Name, Class, Driver string
		Attributes          map[string]any
		Capacity            map[string]string
	}
	Requests []struct {
		Claim, Name, Class string
		Count              int
	}
}

type ending struct {
	Node     string     `json:"node,omitempty"`
	Reason   string     `json:"reason"`
	Devices  []string   `json:"devices,omitempty"`
	Requests [][]string `json:"requests,omitempty"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (j job) setDevices(t *testing.T, harness *berthtest.Harness) {
	for node, written := range j.Devices {
		var devices []berthtest.Device
		for _, it := range written {
			device := berthtest.Device{Name: it.Name, Driver: it.Driver, Classes: []string{it.Class}}
			device.Attributes, device.Capacities = it.Attributes, map[string]berth.Quantity{}
			for name, text := range it.Capacity {
				quantity, err := berth.ParseQuantity(text)
				check(t, err)
				device.Capacities[name] = quantity
			}
			devices = append(devices, device)
		}
		harness.SetDevices(node, devices...)
	}
	var requests []berth.DeviceRequest
	for _, it := range j.Requests {
		requests = append(requests, berth.DeviceRequest{Claim: it.Claim, Name: it.Name, Class: it.Class, Count: it.Count})
	}
	harness.SetDeviceRequests(requests...)
}

func (j job) run(t *testing.T) (endings []ending) {
	harness := berthtest.New(t, string(j.Config))
	harness.Name = "conformance"
	for _, object := range j.Objects {
		harness.Apply(object)
	}
	j.setDevices(t, harness)
	var pods []any
	for _, pod := range j.Pods {
		pods = append(pods, pod)
	}
	for _, it := range harness.Schedule(pods...) {
		endings = append(endings, ending{it.Node, it.Status.Reason(), it.Devices, it.Requests})
	}
	return endings
}

// The Rust test of conformance runs this half, and compares what it writes with the recorded transcripts.
func TestTheHarnessSchedulesEachJob(t *testing.T) {
	text, err := os.ReadFile(os.Getenv("BERTH_JOBS"))
	if err != nil {
		t.Fatalf("run `cargo test -p berth-tests --test conformance`, which sets BERTH_JOBS: %v", err)
	}
	var jobs []job
	check(t, json.Unmarshal(text, &jobs))
	var endings [][]ending
	for _, it := range jobs {
		endings = append(endings, it.run(t))
	}
	text, err = json.Marshal(endings)
	check(t, err)
	check(t, os.WriteFile(os.Getenv("BERTH_ENDINGS"), text, 0o644))
}
