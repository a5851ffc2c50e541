package berth

import (
	"math"
	"time"

	"berth.dev/sdk/internal/abi"
)

// Code is the kind of a hook's answer.
type Code uint8

const (
	// Success is no objection.
	Success Code = abi.CodeSuccess
	// Error means that the plugin broke. The pod is retried after backoff.
	Error Code = abi.CodeError
	// Unschedulable means that the pod does not fit, and that evicting other pods might help.
	Unschedulable Code = abi.CodeUnschedulable
	// UnschedulableAndUnresolvable means that the pod does not fit, and that evicting would not help.
	UnschedulableAndUnresolvable Code = abi.CodeUnschedulableAndUnresolvable
	// Wait is the code of [WaitFor].
	Wait Code = abi.CodeWait
	// Skip, from PreFilter or PreScore, spares the per-node hook. From Bind or FormGroup it means "not mine".
	Skip Code = abi.CodeSkip
)

// Status is a hook's answer. The zero value is Success. It is a value, so that an answer allocates nothing.
type Status struct {
	reason     string
	waitMillis uint32
	code       Code
}

// NewStatus makes a status. Nodes are tallied by equal reasons, so leave their names out. Each line counts as one.
func NewStatus(code Code, reason string) Status { return Status{code: code, reason: reason} }

// AsStatus makes an Error of an error, and Success of nil.
func AsStatus(err error) Status {
	if err == nil {
		return Status{}
	}
	return NewStatus(Error, err.Error())
}

// WaitFor, from Permit, holds the pod until it is allowed or rejected, for at most 15 minutes.
func WaitFor(timeout time.Duration) Status {
	return Status{code: Wait, waitMillis: uint32(max(0, min(timeout.Milliseconds(), math.MaxUint32)))}
}

// Code is the status's code.
func (s Status) Code() Code { return s.code }

// Reason is the status's reason, which may be empty.
func (s Status) Reason() string { return s.reason }

// Timeout is how long a Wait lasts.
func (s Status) Timeout() time.Duration { return time.Duration(s.waitMillis) * time.Millisecond }

// IsSuccess reports whether the code is Success.
func (s Status) IsSuccess() bool { return s.code == Success }

// IsRejected reports whether the code is either of the Unschedulable ones.
func (s Status) IsRejected() bool {
	return s.code == Unschedulable || s.code == UnschedulableAndUnresolvable
}
