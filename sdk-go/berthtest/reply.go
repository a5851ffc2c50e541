package berthtest

import (
	"fmt"
	"slices"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// reply is what a call gave, before it has been checked.
type reply struct{ abi.Call }

// answer is a reply with the status that the host would take from it.
type answer struct {
	reply
	status berth.Status
}

// stops reports whether a status is a rejection or a failure, and not Success, Skip or Wait.
func stops(status berth.Status) bool { return status.IsRejected() || status.Code() == berth.Error }

func (r reply) statusOf(verdict int32) berth.Status {
	code, number := berth.Code(verdict), int(verdict>>8)
	if code == berth.Wait {
		return berth.WaitFor(time.Duration(r.Values[0]) * time.Millisecond)
	}
	if number == 0 {
		return berth.NewStatus(code, "")
	}
	return berth.NewStatus(code, r.texts(abi.TagReason)[number-1])
}

// texts gives the first field of each record with a tag.
func (r reply) texts(tag uint32) (texts []string) {
	for fields := range r.Output.Tagged(tag) {
		texts = append(texts, string(fields[0]))
	}
	return texts
}

func (r reply) checkSize() error {
	if len(r.Output) > abi.MaxOutput {
		return fmt.Errorf("it returned more than %d KiB of records from one call", abi.MaxOutput>>10)
	}
	return nil
}

func (r reply) checkStatus() error {
	spec, code := abi.Hooks[r.Hook], uint8(r.Status)
	switch {
	case int(code) >= len(abi.CodeNames):
		return fmt.Errorf("it returned the unknown status %d", code)
	case code == abi.CodeError || slices.Contains(spec.Codes, code):
		return nil
	case code != abi.CodeSuccess:
		return fmt.Errorf("it returned the status %s, which this hook may not", abi.CodeNames[code])
	}
	for _, result := range r.Results {
		if err := checkResult(spec, result); err != nil {
			return err
		}
	}
	return nil
}

func checkResult(spec abi.HookSpec, result int32) error {
	switch spec.Results {
	case abi.ResultsVerdicts:
		code := uint8(result)
		if code == abi.CodeSuccess || berth.NewStatus(berth.Code(code), "").IsRejected() {
			return nil
		}
		name := fmt.Sprint(code)
		if int(code) < len(abi.CodeNames) {
			name = abi.CodeNames[code]
		}
		return fmt.Errorf("it gave a node the status %s, which %s may not", name, spec.Name)
	case abi.ResultsScores:
		if result < 0 || result > berth.MaxNodeScore {
			return fmt.Errorf("it gave the score %d, which is outside 0 to %d", result, berth.MaxNodeScore)
		}
	}
	return nil
}
