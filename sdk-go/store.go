package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Store is what Berth keeps for the plugins of one name across cycles, instances and reloads, but not
// restarts. It holds 16 MiB. Reads see it as it was when the hook began, and dry runs cannot write.
//
// Values may be any bytes. They are strings because the memory that they lie in is read-only.
type Store struct{ call *abi.Call }

// Store is this plugin's store.
func (c *Cycle) Store() Store { return Store{c.call} }

func (s Store) table() table { return table{snapshot.Add(int(s.call.Store))} }

func storedValue(entry mem.Ptr) string {
	bytes := vecAt[record](follow(entry, abi.EntryLink), 1)
	return bytes.first.Text(bytes.Len())
}

// Get is the value for a key, if there is one.
func (s Store) Get(key string) (string, bool) {
	entry, found := s.table().find(key)
	return storedValue(entry), found
}

// All yields every key and value, in no particular order.
func (s Store) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for entry := range entries[record](s.table()) {
			if !yield(keyOf(entry.at), storedValue(entry.at)) {
				return
			}
		}
	}
}

// Set sets a key when the hook returns. A key with its value may take 64 KiB.
func (s Store) Set(key, value string) { s.call.Output.Put(abi.TagStoreSet, key, value) }

// Remove removes a key when the hook returns.
func (s Store) Remove(key string) { s.call.Output.Put(abi.TagStoreRemove, key) }
