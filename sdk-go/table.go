package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// table is the ABI's Map: a hash table from a key to an entry.
type table struct{ at mem.Ptr }

// rootTable is the table at an offset of the root.
func rootTable(offset int) table { return table{follow(snapshot, abi.Root+offset)} }

func pairKey(first, second string) string { return first + "\x00" + second }

// keyOf is an entry's key, which follows it.
func keyOf(entry mem.Ptr) string {
	return entry.Add(abi.EntrySize).Text(int(entry.U32(abi.EntryKeyLen)))
}

// recordKeyOf is an entry's key where that is a record of this size, which comes last in it.
func recordKeyOf(entry mem.Ptr, size int) mem.Ptr {
	return entry.Add(abi.EntrySize + int(entry.U32(abi.EntryKeyLen)) - size)
}

// find gives the entry for a key. If there is none, it gives the null entry, whose fields read as empty.
func (t table) find(key string) (entry mem.Ptr, found bool) {
	capacity := t.at.U32(abi.MapCapacity)
	if capacity == 0 {
		return snapshot, false
	}
	slots, hash := follow(t.at, abi.MapSlots), abi.Hash(key)
	for i := hash; ; i++ {
		slot := slots.Add(int(i&(capacity-1)) * abi.SlotSize)
		entry := follow(slot, abi.SlotEntry)
		if entry == snapshot || slot.U32(abi.SlotHash) == hash && keyOf(entry) == key {
			return entry, entry != snapshot
		}
	}
}

// filed is the list of the entry for a key.
func filed[T view](t table, key string) List[T] {
	entry, _ := t.find(key)
	return listAt[T](entry, abi.EntryList)
}

// entries yields every entry, in no particular order.
func entries[T view](t table) iter.Seq[T] {
	return func(yield func(T) bool) {
		slots := follow(t.at, abi.MapSlots)
		for i := range int(t.at.U32(abi.MapCapacity)) {
			entry := follow(slots, i*abi.SlotSize+abi.SlotEntry)
			if entry != snapshot && !yield(T{entry}) {
				return
			}
		}
	}
}
