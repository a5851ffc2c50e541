package berth_test

import (
	"testing"

	berth "berth.dev/sdk"
	"berth.dev/sdk/berthtest"
)

var widgets = berth.Kind{APIVersion: "example.com/v1", Kind: "Widget", Resource: "widgets"}

// nodeCounter tells each widget how many nodes there are.
type nodeCounter struct{}

func (nodeCounter) Report(report berth.Report) {
	count := report.Cluster().Nodes().Len()
	for _, subject := range report.Subjects(widgets) {
		if err := report.SetStatus(subject, map[string]any{"nodes": count, "stale": nil}); err != nil {
			panic(err)
		}
		report.SetGauge("widget_nodes", map[string]string{"widget": subject.Name()}, float64(count))
	}
}

func TestReportSetsStatusAndGauges(t *testing.T) {
	register(nodeCounter{}, berth.Needs{Reads: []berth.Kind{widgets}, Writes: []berth.Kind{widgets}})
	harness := berthtest.New(t, "")
	harness.Apply(node, `{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}`)

	round := harness.Report()
	equal(t, round.Statuses, map[string]string{"a": `{"nodes":1,"stale":null}`})
	equal(t, round.Gauges, map[string]float64{`widget_nodes{widget="a"}`: 1})
}
