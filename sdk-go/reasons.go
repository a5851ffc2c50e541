package berth

import (
	"strings"
	"unicode/utf8"

	"berth.dev/sdk/internal/abi"
)

const maxText = 4096

// reasons turns the statuses of one call into verdicts, and writes each distinct reason once.
type reasons struct {
	output  *abi.Records
	numbers map[string]int
	// recent spares most nodes the map. A reason's length picks its place.
	recent [16]numberedReason
}

type numberedReason struct {
	text   string
	number int
}

func (r *reasons) verdict(status Status) int32 {
	known := &r.recent[uint(len(status.reason))%uint(len(r.recent))]
	if known.text != status.reason {
		*known = numberedReason{status.reason, r.number(cut(status.reason, maxText))}
	}
	return abi.Verdict(uint8(status.code), known.number)
}

// number gives the number of the reason's record, which is written if it is new, or 0 if it has none.
func (r *reasons) number(reason string) int {
	if number, found := r.numbers[reason]; found || reason == "" || len(*r.output) > abi.MaxOutput/2 {
		return number
	}
	if r.numbers == nil {
		r.numbers = map[string]int{}
	}
	r.output.Put(abi.TagReason, reason)
	number := len(r.numbers) + 1
	r.numbers[reason] = number
	return number
}

// cut shortens text, and makes it the UTF-8 that the host requires.
func cut(text string, limit int) string {
	text = text[:min(len(text), limit)]
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "")
}
