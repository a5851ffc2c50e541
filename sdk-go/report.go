package berth

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"berth.dev/sdk/internal/abi"
)

// Report is one call of a [ReportPlugin]. Its Cycle has no pod, and [Cycle.RetryAfter] asks for another round.
type Report struct{ *Cycle }

// Subject is an object whose status the plugin may set in this call.
type Subject struct {
	Object
	position uint32
}

// Subjects gives this call's objects of one of the kinds in [Needs.Writes].
func (r Report) Subjects(kind Kind) []Subject {
	var subjects []Subject
	var position uint32
	for fields := range r.call.Input.Tagged(abi.TagSubject) {
		namespace, name, _ := strings.Cut(string(fields[1]), "\x00")
		if string(fields[0]) == kind.APIVersion+"\x00"+kind.Kind {
			if object, found := r.Cluster().Objects(kind).Get(namespace, name); found {
				subjects = append(subjects, Subject{object, position})
			}
		}
		position++
	}
	return subjects
}

// SetStatus has these fields of the object's status replaced, and those that are nil removed. Berth writes only what
// differs, and paces the writes.
func (r Report) SetStatus(subject Subject, status map[string]any) error {
	text, err := json.Marshal(status)
	if err != nil {
		return err
	}
	r.call.Output.Put(abi.TagObjectStatus, string(abi.AppendU32(nil, subject.position, 0)), string(text))
	return nil
}

// SetGauge exports a series of the gauge berth_NAME, until the next round has ended.
func (r Report) SetGauge(name string, labels map[string]string, value float64) {
	var words strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		words.WriteString(key + "\x00" + strings.ReplaceAll(labels[key], "\x00", " ") + "\x00")
	}
	number := binary.LittleEndian.AppendUint64(nil, math.Float64bits(value))
	r.call.Output.Put(abi.TagGauge, name, words.String(), string(number))
}
