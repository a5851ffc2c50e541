// Rejects the nodes of one zone: the same filter as benches/guests/label-filter, to compare the SDKs.
package main

import berth "berth.dev/sdk"

type labelFilter struct{}

func (*labelFilter) Filter(_ *berth.Cycle, _ berth.Pod, node berth.Node) berth.Status {
	if node.Label("topology.kubernetes.io/zone") == "west-1a" {
		return berth.NewStatus(berth.UnschedulableAndUnresolvable, "node(s) were in west-1a")
	}
	return berth.Status{}
}

func init() {
	berth.Register(func(struct{}) (*labelFilter, error) { return &labelFilter{}, nil }, berth.Needs{})
}

func main() { berth.Main() }
