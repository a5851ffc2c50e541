package berth

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Value is a JSON value read in place. Looking up what is not there gives null, so lookups chain:
//
//	name, ok := pod.Document().Get("spec").Get("containers").At(0).Get("name").AsString()
type Value struct{ at mem.Ptr }

func (v Value) is(tag uint8) bool { return v.at.U8(0) == tag }

// The snapshot begins with zeros.
func null() Value { return Value{snapshot} }

// IsNull reports whether the value is null or missing.
func (v Value) IsNull() bool { return v.is(abi.DocumentNull) }

// Get is a field of a mapping.
func (v Value) Get(key string) Value {
	for name, value := range v.Fields() {
		if name == key {
			return value
		}
	}
	return null()
}

// At is an item of a list.
func (v Value) At(index int) Value {
	if items := v.Items(); index >= 0 && index < items.Len() {
		return items.At(index)
	}
	return null()
}

// Path follows a dotted path such as spec.containers.0.name. Use Get for a key that has a dot in it.
func (v Value) Path(path string) Value {
	for step := range strings.SplitSeq(path, ".") {
		if !v.is(abi.DocumentList) {
			v = v.Get(step)
		} else if index, err := strconv.Atoi(step); err == nil {
			v = v.At(index)
		} else {
			return null()
		}
	}
	return v
}

// Items are the items of a list. Anything else has none.
func (v Value) Items() List[Value] {
	if !v.is(abi.DocumentList) {
		return List[Value]{}
	}
	return vecAt[Value](v.at.Add(abi.DocumentValue), abi.DocumentSize)
}

// Fields yields the fields of a mapping, in key order. Anything else has none.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.is(abi.DocumentMap) {
			return
		}
		for field := range vecAt[record](v.at.Add(abi.DocumentValue), abi.FieldSize).All() {
			if !yield(field.at.Str(abi.FieldKey), Value{field.at.Add(abi.FieldValue)}) {
				return
			}
		}
	}
}

// AsString gives the value, if it is a string.
func (v Value) AsString() (string, bool) {
	if !v.is(abi.DocumentString) {
		return "", false
	}
	return v.at.Str(abi.DocumentValue), true
}

// AsBool gives the value, if it is a boolean.
func (v Value) AsBool() (value, ok bool) {
	return v.is(abi.DocumentBool) && v.at.Bool(abi.DocumentFlag), v.is(abi.DocumentBool)
}

// AsInt gives the value, if it is an integer.
func (v Value) AsInt() (int64, bool) {
	if !v.is(abi.DocumentInteger) {
		return 0, false
	}
	return v.at.I64(abi.DocumentNumber), true
}

// AsFloat gives the value, if it is any number.
func (v Value) AsFloat() (float64, bool) {
	if v.is(abi.DocumentFloat) {
		return math.Float64frombits(uint64(v.at.I64(abi.DocumentNumber))), true
	}
	integer, ok := v.AsInt()
	return float64(integer), ok
}

// AsQuantity gives the value, if it is a quantity, written as a string or as a bare number.
func (v Value) AsQuantity() (Quantity, bool) {
	text, _ := v.AsString()
	if integer, ok := v.AsInt(); ok {
		text = strconv.FormatInt(integer, 10)
	} else if number, ok := v.AsFloat(); ok {
		text = strconv.FormatFloat(number, 'e', -1, 64)
	}
	if text == "" {
		return 0, false
	}
	quantity, err := ParseQuantity(text)
	return quantity, err == nil
}
