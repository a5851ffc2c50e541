package abi

import (
	"encoding/binary"
	"iter"
)

// Records is a call's input or output.
type Records []byte

// Fields holds a record's fields. Those that it lacks are empty.
type Fields [3][]byte

// Put appends a record.
func (r *Records) Put(tag uint32, fields ...string) {
	*r = AppendU32(*r, tag, uint32(len(fields)))
	for _, field := range fields {
		*r = append(AppendU32(*r, uint32(len(field))), field...)
	}
}

// All yields each record's tag and fields, in order.
func (r Records) All() iter.Seq2[uint32, Fields] {
	return func(yield func(uint32, Fields) bool) {
		for rest := r; len(rest) > 0; {
			tag, count := U32(rest, 0), U32(rest, 1)
			rest = rest[8:]
			var fields Fields
			for i := range int(count) {
				end := 4 + int(U32(rest, 0))
				if i < len(fields) {
					fields[i] = rest[4:end:end]
				}
				rest = rest[end:]
			}
			if !yield(tag, fields) {
				return
			}
		}
	}
}

// Tagged yields the records with a tag, in order.
func (r Records) Tagged(tag uint32) iter.Seq[Fields] {
	return func(yield func(Fields) bool) {
		for own, fields := range r.All() {
			if own == tag && !yield(fields) {
				return
			}
		}
	}
}

// First is the first field of the first record with a tag.
func (r Records) First(tag uint32) []byte {
	for fields := range r.Tagged(tag) {
		return fields[0]
	}
	return nil
}

// U32 is the i-th number of a field.
func U32(field []byte, i int) uint32 { return binary.LittleEndian.Uint32(field[4*i:]) }

// AppendU32 appends numbers to a field.
func AppendU32(field []byte, numbers ...uint32) []byte {
	for _, number := range numbers {
		field = binary.LittleEndian.AppendUint32(field, number)
	}
	return field
}
