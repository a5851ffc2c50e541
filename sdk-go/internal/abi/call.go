// Package abi is what the SDK and its test harness share of the guest ABI, which docs/internals/abi.md defines.
package abi

import "berth.dev/sdk/internal/mem"

// Call is the frame of one call: what goes into a hook, and what comes back.
type Call struct {
	Hook                 uint32
	Snapshot             mem.Ptr
	Cycle, SourceCycle   uint64
	Now, QueuedAt        int64
	Pod, OtherPod, Store uint32
	// Nodes leads to one handle for each of Results.
	Nodes mem.Ptr
	Input Records

	Results []int32
	Output  Records
	Status  int32
	Values  [4]int64
}

// HookSpec is one row of [Hooks]. The Rust type of the same name explains each column.
type HookSpec struct {
	Name                   string
	IsDeclared, KeepsState bool
	Results                int
	Codes                  []uint8
	Records                []uint32
}

// The meanings of a call's results, one per node.
const (
	ResultsUnused = iota
	ResultsVerdicts
	ResultsScores
	ResultsGroups
	ResultsRejections
)

// Plugin is what berth.Register makes of a plugin.
type Plugin struct {
	// Zero is the zero value of the plugin's type, whose methods show its hooks.
	Zero any
	// Needs are the lines of the plugin's declaration that follow the hooks.
	Needs []string
	// NewInstance gives a function that answers calls, of which the first must be Configure.
	NewInstance func() func(*Call)
}

// Registered is the program's plugin, or nil.
var Registered *Plugin

// Declare gives the text of a plugin's declaration. Package berth sets it, except in a module.
var Declare func(*Plugin) (string, error)

// Verdict packs a code with the number of its Reason record, counted from 1.
func Verdict(code uint8, reason int) int32 { return int32(reason<<8) | int32(code) }

// The tags of a Document.
const (
	DocumentNull = iota
	DocumentBool
	DocumentInteger
	DocumentFloat
	DocumentString
	DocumentList
	DocumentMap
)

// The sizes of rkyv's own types, and where the value of an option or a Document lies.
const (
	StrSize        = 8
	VecSize        = 8
	OptionValue    = 4
	DocumentFlag   = 1
	DocumentValue  = 4
	DocumentNumber = 8
)

// Hash is the hash of a map's key: FNV-1a, with the high half folded in.
func Hash(key string) uint32 {
	hash := uint32(0x811c9dc5)
	for i := range len(key) {
		hash = (hash ^ uint32(key[i])) * 0x01000193
	}
	return hash ^ hash>>16
}
