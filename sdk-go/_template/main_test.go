package main

import (
	"slices"
	"testing"

	"berth.dev/sdk/berthtest"
)

func TestALabelledPodFitsOnlyTheNodesWithThatLabel(t *testing.T) {
	harness := berthtest.New(t, `{"label": "pool"}`)
	harness.Apply(`{"kind": "Node", "metadata": {"name": "a", "labels": {"pool": "web"}}}`)
	harness.Apply(`{"kind": "Node", "metadata": {"name": "b", "labels": {"pool": "data"}}}`)

	labelled := harness.Attempt(`{"kind": "Pod", "metadata": {"name": "report", "labels": {"pool": "data"}}}`)
	if !slices.Equal(labelled.Feasible, []string{"b"}) {
		t.Errorf("a labelled pod fits %v", labelled.Feasible)
	}
	unlabelled := harness.Attempt(`{"kind": "Pod", "metadata": {"name": "tool"}}`)
	if !slices.Equal(unlabelled.Feasible, []string{"a", "b"}) {
		t.Errorf("an unlabelled pod fits %v", unlabelled.Feasible)
	}
}
