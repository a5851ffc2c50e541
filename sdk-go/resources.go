package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Resources are amounts of resources. Memory and storage are in bytes.
type Resources struct {
	MilliCPU, Memory, EphemeralStorage, Pods int64

	scalars mem.Ptr
}

// Scalars are the extended resources and huge pages.
func (r Resources) Scalars() Amounts { return Amounts{r.scalars} }

// Get is the amount of any resource, with cpu in millicores, or 0 if there is none.
func (r Resources) Get(name string) int64 {
	switch name {
	case "cpu":
		return r.MilliCPU
	case "memory":
		return r.Memory
	case "ephemeral-storage":
		return r.EphemeralStorage
	case "pods":
		return r.Pods
	}
	return r.Scalars().Get(name)
}

// Amounts are resources by name: cpu in millicores, and others in whole units, rounded up.
type Amounts struct{ at mem.Ptr }

// Get is the amount of a resource, or 0 if there is none.
func (a Amounts) Get(name string) int64 {
	for own, value := range a.All() {
		if own == name {
			return value
		}
	}
	return 0
}

// All yields every name and amount, sorted by name.
func (a Amounts) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for amount := range vecAt[record](a.at, abi.AmountSize).All() {
			if !yield(amount.at.Str(abi.AmountName), amount.at.I64(abi.AmountValue)) {
				return
			}
		}
	}
}
