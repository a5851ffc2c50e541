package berthtest

import (
	"slices"
	"sync"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// The SDK reads one snapshot at a time, even in parallel tests.
var oneCall sync.Mutex

var hookNames = map[uint32]string{
	abi.HookPreEnqueue: "PreEnqueue", abi.HookQueueSort: "QueueSort", abi.HookQueueShare: "QueueShare",
	abi.HookFormGroup: "FormGroup", abi.HookPreFilter: "PreFilter", abi.HookSign: "Sign",
	abi.HookNodeGroup: "NodeGroup", abi.HookFilter: "Filter", abi.HookAddPod: "AddPod",
	abi.HookRemovePod: "RemovePod", abi.HookPostFilter: "PostFilter", abi.HookChooseVictims: "ChooseVictims",
	abi.HookPreScore: "PreScore", abi.HookScore: "Score", abi.HookChooseDevices: "ChooseDevices",
	abi.HookReserve: "Reserve", abi.HookUnreserve: "Unreserve", abi.HookPermit: "Permit",
	abi.HookPreBind: "PreBind", abi.HookBind: "Bind", abi.HookPostBind: "PostBind",
}

var requestNames = map[uint32]string{
	abi.TagNodeName: "NodeName", abi.TagNote: "Note", abi.TagLog: "Log", abi.TagEvent: "Event",
	abi.TagAllow: "Allow", abi.TagReject: "Reject", abi.TagActivate: "Activate", abi.TagLabel: "Label",
	abi.TagAnnotation: "Annotation", abi.TagNominate: "Nominate", abi.TagEvict: "Evict",
	abi.TagRetryAfter: "RetryAfter", abi.TagConditionReason: "ConditionReason",
}

// question is one call, before its objects have handles.
type question struct {
	hook               uint32
	cycle, sourceCycle uint64
	pod, otherPod      *manifest
	nodes              []string
	results            []int32
	input              abi.Records
	// In a dry run, the one node holds podsOnNode in place of its own.
	isDryRun   bool
	podsOnNode []*manifest
}

type reply struct{ abi.Call }

func (r reply) status() berth.Status { return r.statusOf(r.Status) }

func (r reply) statusOf(verdict int32) berth.Status {
	code, number := berth.Code(verdict), int(verdict>>8)
	if code == berth.Wait {
		return berth.WaitFor(time.Duration(r.Values[0]) * time.Millisecond)
	}
	if number == 0 {
		return berth.NewStatus(code, "")
	}
	return berth.NewStatus(code, string(slices.Collect(r.Output.Tagged(abi.TagReason))[number-1][0]))
}

// call runs one hook. One that the plugin lacks answers Success.
func (h *Harness) call(q question) reply {
	call := abi.Call{Hook: q.hook, Cycle: q.cycle, SourceCycle: q.sourceCycle, Input: q.input}
	call.Now, call.QueuedAt = h.Now.UnixMilli(), h.Now.UnixMilli()
	call.Results = make([]int32, len(q.nodes))
	copy(call.Results, q.results)
	if name, isOptional := hookNames[q.hook]; isOptional && !h.declares("hook "+name) {
		return reply{call}
	}
	h.putDeviceRequests(&call.Input)
	s := h.frame(q, &call)

	oneCall.Lock()
	defer oneCall.Unlock()
	h.serve(&call)
	for i := range s.bytes {
		s.bytes[i] = '?'
	}
	h.honour(call.Output, q.isDryRun)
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
		if q.isDryRun {
			row = s.view(row, q.podsOnNode, -int64(q.cycle))
		}
		s.u32(handles+4*i, row)
	}
	// An empty vec may point just past the last record, and Go allows no pointer past a buffer.
	s.reserve(8)
	call.Snapshot = mem.Start(s.bytes)
	call.Nodes, call.Store = call.Snapshot.Add(handles), uint32(s.store)
	return s
}

func (h *Harness) honour(output abi.Records, isDryRun bool) {
	for tag, fields := range output.All() {
		if isDryRun && tag != abi.TagLog {
			continue
		}
		switch tag {
		case abi.TagStoreSet:
			h.Store[string(fields[0])] = string(fields[1])
		case abi.TagStoreRemove:
			delete(h.Store, string(fields[0]))
		}
		if name, isRequest := requestNames[tag]; isRequest {
			request := []string{name}
			for _, field := range fields {
				if field != nil {
					request = append(request, string(field))
				}
			}
			h.Requests = append(h.Requests, request)
		}
	}
}
