package berthtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"berth.dev/sdk/internal/abi"
)

// subjectsPerCall is the most objects that one call of Report is about.
const subjectsPerCall = 128

// Round is what a plugin has reported.
type Round struct {
	// Statuses holds JSON, by the object's name.
	Statuses map[string]string
	// Gauges is by series, as name{key="value"}.
	Gauges map[string]float64
}

// Report runs one round of the hook: a call for no object, and then calls for all objects that the plugin writes.
func (h *Harness) Report() Round {
	h.t.Helper()
	round := Round{map[string]string{}, map[string]float64{}}
	h.reportOn(nil, round)
	for subjects := range slices.Chunk(h.subjects(), subjectsPerCall) {
		h.reportOn(subjects, round)
	}
	return round
}

func (h *Harness) subjects() (subjects []*manifest) {
	for _, kind := range sortedKeys(h.objects) {
		if !strings.Contains(h.declaration, "\nwrites "+strings.ReplaceAll(kind, "\x00", " ")+" ") {
			continue
		}
		for _, name := range sortedKeys(h.objects[kind]) {
			subjects = append(subjects, h.objects[kind][name])
		}
	}
	return subjects
}

func (h *Harness) reportOn(subjects []*manifest, round Round) {
	h.t.Helper()
	var input abi.Records
	for _, subject := range subjects {
		input.Put(abi.TagSubject, subject.kindKey(), subject.nameKey(), "")
	}
	reply := h.call(question{hook: abi.HookReport, input: input})
	if err := reply.checkSize(); err != nil {
		h.t.Fatalf("Report failed: %v", err)
	}
	for fields := range reply.Output.Tagged(abi.TagObjectStatus) {
		round.Statuses[subjects[abi.U32(fields[0], 0)].Metadata.Name] = string(fields[1])
	}
	for fields := range reply.Output.Tagged(abi.TagGauge) {
		value := math.Float64frombits(binary.LittleEndian.Uint64(fields[2]))
		round.Gauges[series(string(fields[0]), string(fields[1]))] = value
	}
}

// series takes the labels as keys and values in turn, each ended by a zero byte.
func series(name, labels string) string {
	var pairs []string
	words := strings.Split(labels, "\x00")
	for pair := range slices.Chunk(words[:len(words)-1], 2) {
		pairs = append(pairs, fmt.Sprintf("%s=%q", pair[0], pair[1]))
	}
	return name + "{" + strings.Join(pairs, ",") + "}"
}
