package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Labels are labels or annotations, sorted by key.
type Labels struct{ at mem.Ptr }

func (l Labels) pairs() List[record] { return vecAt[record](l.at, abi.PairSize) }

// Len is the number of labels.
func (l Labels) Len() int { return l.pairs().Len() }

// Get is the value for a key, or "" if there is none.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Lookup is the value for a key, and whether there is one.
func (l Labels) Lookup(key string) (string, bool) {
	for pair := range l.pairs().All() {
		if pair.at.Str(abi.PairKey) == key {
			return pair.at.Str(abi.PairValue), true
		}
	}
	return "", false
}

// All yields every key and value, in key order.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for pair := range l.pairs().All() {
			if !yield(pair.at.Str(abi.PairKey), pair.at.Str(abi.PairValue)) {
				return
			}
		}
	}
}

// LabelValue stands for a node label's text. Within one [Cluster.NodeGeneration], two are equal exactly when
// the texts are. Zero stands for no label.
type LabelValue uint32

// column holds one label's value for every node.
type column struct {
	key       string
	pages     mem.Ptr
	pageCount int
}

// columns remembers this call's lookups by the key's length, so that a key is hashed once and not for each node.
var columns [32]column

func (c *column) find(key string) {
	entry, _ := rootTable(abi.RootColumns).find(key)
	*c = column{key, follow(entry, abi.EntryLink), int(entry.I64(abi.EntryNumber))}
}

// LabelValue is one label's value as a number to compare or to use as a map's key.
func (n Node) LabelValue(key string) LabelValue {
	c := &columns[uint(len(key))%uint(len(columns))]
	if !mem.Identical(c.key, key) {
		c.find(key)
	}
	index := n.at.U32(abi.NodeRowIndex)
	page := int(index / abi.ColumnPage)
	if page >= c.pageCount {
		return 0
	}
	return LabelValue(follow(c.pages, 4*page).U32(4 * int(index%abi.ColumnPage)))
}

// Label is one label's value, or "" if there is none. It is faster than going through [Node.Labels].
func (n Node) Label(key string) string {
	return keyOf(snapshot.Add(int(n.LabelValue(key))))
}

// LookupLabel is one label's value, and whether there is one.
func (n Node) LookupLabel(key string) (string, bool) {
	value := n.LabelValue(key)
	return keyOf(snapshot.Add(int(value))), value != 0
}
