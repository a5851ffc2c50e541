package berth

import (
	"strconv"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Taint is a node's taint.
type Taint struct{ at mem.Ptr }

// Key is the taint's key.
func (t Taint) Key() string { return t.at.Str(abi.TaintKey) }

// Value is the taint's value, which may be empty.
func (t Taint) Value() string { return t.at.Str(abi.TaintValue) }

// Effect is the taint's effect.
func (t Taint) Effect() TaintEffect { return TaintEffect(t.at.U8(abi.TaintEffect)) }

// Toleration is a pod's toleration.
type Toleration struct{ at mem.Ptr }

// Tolerates reports whether the toleration tolerates a taint with this key, value and effect.
func (t Toleration) Tolerates(key, value string, effect TaintEffect) bool {
	if t.at.Bool(abi.TolerationEffect) && TaintEffect(t.at.U8(abi.TolerationEffect+1)) != effect {
		return false
	}
	if own := t.at.Str(abi.TolerationKey); own != "" && own != key {
		return false
	}
	return t.at.Bool(abi.TolerationAnyValue) || toleratesValue(t.at.Str(abi.TolerationValue), value)
}

// The operators Gt and Lt are stored as > or < before the value.
func toleratesValue(stored, value string) bool {
	if stored == "" || stored[0] != '>' && stored[0] != '<' {
		return stored == value
	}
	number, isNumber := decimal(value)
	bound, isBound := decimal(stored[1:])
	return isNumber && isBound && (stored[0] == '>' && number > bound || stored[0] == '<' && number < bound)
}

// Kubernetes allows no plus sign and no leading zero here.
func decimal(text string) (int64, bool) {
	number, err := strconv.ParseInt(text, 10, 64)
	return number, err == nil && strconv.FormatInt(number, 10) == text
}
