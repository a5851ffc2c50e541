package berthtest

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"berth.dev/sdk/internal/abi"
)

// archive is a snapshot being written, in the ABI's encodings. A place in the archive is also a handle.
type archive struct {
	bytes []byte
	used  int
}

func (a *archive) reserve(size int) int {
	at := a.used
	a.used += (size + 7) &^ 7
	a.bytes = append(a.bytes, make([]byte, max(0, a.used-len(a.bytes)))...)
	return at
}

// recordKey gives a Map's key that is a record, after the strings and vecs that the record points back to.
func recordKey(size int, put func(key *archive, at int)) string {
	var trial archive
	at := trial.reserve(size)
	start := trial.used
	put(&trial, at)
	payload := trial.used - start
	key := archive{bytes: make([]byte, payload+size)}
	put(&key, payload)
	return string(key.bytes)
}

func (a *archive) u32(at, value int) { binary.LittleEndian.PutUint32(a.bytes[at:], uint32(value)) }

func (a *archive) i64(at int, values ...int64) {
	for i, value := range values {
		binary.LittleEndian.PutUint64(a.bytes[at+8*i:], uint64(value))
	}
}

// time leaves 0 for the zero time.
func (a *archive) time(at int, moment time.Time) {
	if !moment.IsZero() {
		a.i64(at, moment.UnixMilli())
	}
}

func (a *archive) u8(at int, value uint8) { a.bytes[at] = value }

func (a *archive) flag(at int, value bool) {
	if value {
		a.u8(at, 1)
	}
}

// link reserves a record, and puts its handle at a place.
func (a *archive) link(at, size int) int {
	record := a.reserve(size)
	a.u32(at, record)
	return record
}

func (a *archive) str(at int, text string) {
	if len(text) <= abi.StrSize {
		copy(a.bytes[at:at+abi.StrSize], text+"\xff\xff\xff\xff\xff\xff\xff\xff")
		return
	}
	start := a.reserve(len(text))
	copy(a.bytes[start:], text)
	a.u32(at, len(text)&0x3f|0x80|len(text)>>6<<8)
	a.u32(at+4, start-at)
}

func vec[T any](a *archive, at, size int, items []T, put func(at int, item T)) {
	first := a.reserve(size * len(items))
	a.u32(at, first-at)
	a.u32(at+4, len(items))
	for i, item := range items {
		put(first+i*size, item)
	}
}

func sortedKeys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }

func (a *archive) labels(at int, labels map[string]string) {
	vec(a, at, abi.PairSize, sortedKeys(labels), func(at int, key string) {
		a.str(at+abi.PairKey, key)
		a.str(at+abi.PairValue, labels[key])
	})
}

func (a *archive) amounts(at int, of amounts) {
	vec(a, at, abi.AmountSize, sortedKeys(of), func(at int, name string) {
		a.str(at+abi.AmountName, name)
		a.i64(at+abi.AmountValue, of[name])
	})
}

func (a *archive) document(at int, value any) {
	switch value := value.(type) {
	case bool:
		a.u8(at, abi.DocumentBool)
		a.flag(at+abi.DocumentFlag, value)
	case json.Number:
		if integer, err := value.Int64(); err == nil {
			a.u8(at, abi.DocumentInteger)
			a.i64(at+abi.DocumentNumber, integer)
		} else if number, err := value.Float64(); err == nil {
			a.u8(at, abi.DocumentFloat)
			a.i64(at+abi.DocumentNumber, int64(math.Float64bits(number)))
		}
	case string:
		a.u8(at, abi.DocumentString)
		a.str(at+abi.DocumentValue, value)
	case []any:
		a.u8(at, abi.DocumentList)
		vec(a, at+abi.DocumentValue, abi.DocumentSize, value, a.document)
	case map[string]any:
		a.u8(at, abi.DocumentMap)
		vec(a, at+abi.DocumentValue, abi.FieldSize, sortedKeys(value), func(at int, key string) {
			a.str(at+abi.FieldKey, key)
			a.document(at+abi.FieldValue, value[key])
		})
	}
}

// list writes a List of handles, with a count for each handle that repeats, and puts its handle at a place.
func (a *archive) list(at int, handles []int) {
	counts := map[int]int{}
	for _, handle := range handles {
		counts[handle]++
	}
	list := a.link(at, abi.ListSize)
	a.u32(list+abi.ListLen, len(counts))
	items := a.link(list+abi.ListItems, len(counts)*abi.ItemSize)
	for i, handle := range slices.Sorted(maps.Keys(counts)) {
		a.u32(items+i*abi.ItemSize+abi.ItemHandle, handle)
		a.u32(items+i*abi.ItemSize+abi.ItemCount, counts[handle])
	}
}

// table writes a Map, and puts its handle at a place. It gives each key's entry, for the caller to fill.
func (a *archive) table(at int, keys []string) map[string]int {
	capacity := 1
	for capacity <= 2*len(keys) {
		capacity *= 2
	}
	table := a.link(at, abi.MapSize)
	a.u32(table+abi.MapLen, len(keys))
	a.u32(table+abi.MapCapacity, capacity)
	slots := a.link(table+abi.MapSlots, capacity*abi.SlotSize)
	entries := map[string]int{}
	isTaken := make([]bool, capacity)
	for _, key := range keys {
		hash := int(abi.Hash(key))
		i := hash % capacity
		for isTaken[i] {
			i = (i + 1) % capacity
		}
		isTaken[i] = true
		a.u32(slots+i*abi.SlotSize+abi.SlotHash, hash)
		entry := a.link(slots+i*abi.SlotSize+abi.SlotEntry, abi.EntrySize+len(key))
		a.u32(entry+abi.EntryKeyLen, len(key))
		copy(a.bytes[entry+abi.EntrySize:], key)
		entries[key] = entry
	}
	return entries
}

// index writes a Map whose entries hold lists.
func (a *archive) index(at int, lists map[string][]int) map[string]int {
	entries := a.table(at, sortedKeys(lists))
	for _, key := range sortedKeys(lists) {
		a.list(entries[key]+abi.EntryList, lists[key])
	}
	return entries
}
