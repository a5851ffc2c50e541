package berthtest

import (
	"sync"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// The SDK reads one snapshot at a time, even in parallel tests.
var oneCall sync.Mutex

// question is one call, before its objects have handles.
type question struct {
	hook               uint32
	cycle, sourceCycle uint64
	pod, otherPod      *manifest
	nodes              []string
	results            []int32
	input              abi.Records
	// dryRun is the id of a dry run's copy of the state, or 0. The run's one node holds podsOnNode in place of its own.
	dryRun     uint64
	podsOnNode []*manifest
}

func (q question) isDryRun() bool { return q.dryRun != 0 }

// call runs one hook. A hook that the plugin lacks answers Success.
func (h *Harness) call(q question) reply {
	call := abi.Call{Hook: q.hook, Cycle: q.cycle, SourceCycle: q.sourceCycle, Input: q.input}
	call.Now, call.QueuedAt = h.Now.UnixMilli(), h.Now.UnixMilli()
	call.Results = make([]int32, len(q.nodes))
	copy(call.Results, q.results)
	if !h.has(q.hook) {
		return reply{call}
	}
	// A pod's claims are read after it has left the queue.
	if q.hook != abi.HookPreEnqueue && q.hook != abi.HookQueueSort && q.hook != abi.HookQueueShare && q.hook != abi.HookMoveCost {
		h.putDeviceRequests(&call.Input)
	}
	s := h.frame(q, &call)

	oneCall.Lock()
	defer oneCall.Unlock()
	h.serve(&call)
	for i := range s.bytes {
		s.bytes[i] = '?'
	}
	return reply{call}
}

// frame writes a snapshot, and points the call into it.
func (h *Harness) frame(q question, call *abi.Call) *snapshot {
	s := h.snapshot()
	for _, pod := range append([]*manifest{q.pod, q.otherPod}, q.podsOnNode...) {
		if pod != nil && s.pods[pod.nameKey()] == 0 {
			s.pods[pod.nameKey()] = s.pod(pod)
		}
	}
	if q.pod != nil {
		row := s.pods[q.pod.nameKey()]
		call.Pod = uint32(row)
		if !h.declares("without pod-document") {
			s.document(s.link(row+abi.PodRowCycleDocument, abi.DocumentSize), q.pod.document)
		}
	}
	if q.otherPod != nil {
		call.OtherPod = uint32(s.pods[q.otherPod.nameKey()])
	}
	handles := s.reserve(4*len(q.nodes) + 4)
	for i, name := range q.nodes {
		row, found := s.nodes[name]
		if !found {
			h.t.Fatalf("there is no node %q", name)
		}
		if q.isDryRun() {
			// Each view has a revision of its own.
			h.views++
			row = s.view(row, q.podsOnNode, -h.views)
		}
		s.u32(handles+4*i, row)
	}
	// An empty vec may point just past the last record, and Go allows no pointer past a buffer.
	s.reserve(8)
	call.Snapshot = mem.Start(s.bytes)
	call.Nodes, call.Store = call.Snapshot.Add(handles), uint32(s.store)
	return s
}
