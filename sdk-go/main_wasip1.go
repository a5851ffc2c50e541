package berth

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Main does nothing in a module, whose main never runs.
func Main() {}

var (
	serve   func(*abi.Call)
	current abi.Call
)

//go:wasmexport berth_call
func berthCall(address uint32) {
	header := mem.Address(address)
	defer reportPanic(header)
	if serve == nil {
		serve = abi.Registered.NewInstance()
	}
	current = abi.Call{
		Hook:        header.U32(abi.HeaderHook),
		Snapshot:    mem.Address(header.U32(abi.HeaderSnapshot)),
		Cycle:       uint64(header.I64(abi.HeaderCycle)),
		SourceCycle: uint64(header.I64(abi.HeaderSourceCycle)),
		Now:         header.I64(abi.HeaderNow),
		QueuedAt:    header.I64(abi.HeaderQueuedAt),
		Pod:         header.U32(abi.HeaderPod),
		OtherPod:    header.U32(abi.HeaderOtherPod),
		Store:       header.U32(abi.HeaderStore),
		Nodes:       mem.Address(header.U32(abi.HeaderNodes)),
		Input:       mem.Address(header.U32(abi.HeaderInput)).Bytes(int(header.U32(abi.HeaderInputLen))),
		Results:     mem.Address(header.U32(abi.HeaderResults)).Int32s(int(header.U32(abi.HeaderNodeCount))),
		Output:      current.Output[:0],
	}
	serve(&current)
	reply(header, &current)
}

func reply(header mem.Ptr, call *abi.Call) {
	fields := header.Bytes(abi.HeaderSize)
	binary.LittleEndian.PutUint32(fields[abi.HeaderStatus:], uint32(call.Status))
	for i, value := range call.Values {
		binary.LittleEndian.PutUint64(fields[abi.HeaderValues+8*i:], uint64(value))
	}
	// A length past the capacity tells the host that the output did not fit.
	binary.LittleEndian.PutUint32(fields[abi.HeaderOutputLen:], uint32(len(call.Output)))
	copy(mem.Address(header.U32(abi.HeaderOutput)).Bytes(int(header.U32(abi.HeaderOutputCapacity))), call.Output)
}

// reportPanic hands the host a panic's message in one line, where Go would print it among pages of stack.
func reportPanic(header mem.Ptr) {
	if cause := recover(); cause != nil {
		var call abi.Call
		call.Output.Put(abi.TagPanic, cut(fmt.Sprintf("panicked at %s: %v", panicSite(), cause), maxText))
		reply(header, &call)
		trap()
	}
}

// panicSite is the innermost caller outside Go's runtime and this SDK.
func panicSite() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "berth.dev/sdk") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// trap executes WebAssembly's unreachable.
func trap()
