package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Node is a node with its pods. In Filter it may have some pods added or removed, and totals to match.
type Node struct{ at mem.Ptr }

func (n Node) detail(offset int) mem.Ptr { return follow(n.at, abi.NodeRowDetail).Add(offset) }
func (n Node) has(flag uint32) bool      { return n.at.U32(abi.NodeRowFlags)&flag != 0 }

// Name is the node's name.
func (n Node) Name() string { return keyOf(follow(n.at, abi.NodeRowName)) }

// IsPresent reports whether the Node object exists. Pods can be bound to a node that does not.
func (n Node) IsPresent() bool { return n.has(abi.NodePresent) }

// IsUnschedulable reports whether the node is cordoned.
func (n Node) IsUnschedulable() bool { return n.has(abi.NodeUnschedulable) }

// HasHostPorts reports whether any pod on the node holds a host port.
func (n Node) HasHostPorts() bool { return n.has(abi.NodeHostPorts) }

// Index is a small number, unique among nodes, for indexing tables. A later node may reuse it.
func (n Node) Index() int { return int(n.at.U32(abi.NodeRowIndex)) }

// Revision changes with the node and with anything about its pods or devices, and is never repeated.
func (n Node) Revision() uint64 { return uint64(n.at.I64(abi.NodeRowRevision)) }

// Labels are the node's labels.
func (n Node) Labels() Labels { return Labels{n.detail(abi.NodeDetailLabels)} }

// Annotations are the node's annotations.
func (n Node) Annotations() Labels { return Labels{n.detail(abi.NodeDetailAnnotations)} }

// Condition is the status of a condition, such as "True" for "Ready", or "" if there is none.
func (n Node) Condition(name string) string {
	return Labels{n.detail(abi.NodeDetailConditions)}.Get(name)
}

// Taints are the node's taints.
func (n Node) Taints() List[Taint] {
	if !n.has(abi.NodeTainted) {
		return List[Taint]{}
	}
	return vecAt[Taint](n.detail(abi.NodeDetailTaints), abi.TaintSize)
}

// Allocatable is what pods may use.
func (n Node) Allocatable() Resources {
	return Resources{
		MilliCPU:         n.at.I64(abi.NodeRowAllocatable),
		Memory:           n.at.I64(abi.NodeRowAllocatable + 8),
		EphemeralStorage: n.at.I64(abi.NodeRowAllocatableStorage),
		Pods:             int64(n.at.U32(abi.NodeRowAllocatablePods)),
		scalars:          follow(n.at, abi.NodeRowAllocatableScalars),
	}
}

// Requested is what the node's pods request, assumed and waiting ones included.
func (n Node) Requested() Resources { return n.requested(abi.NodeRowRequested) }

// NonZeroRequested counts 100m and 200Mi for containers that name no CPU or memory, as scoring does.
func (n Node) NonZeroRequested() Resources { return n.requested(abi.NodeRowNonZeroRequested) }

func (n Node) requested(cpuAndMemory int) Resources {
	return Resources{
		MilliCPU:         n.at.I64(cpuAndMemory),
		Memory:           n.at.I64(cpuAndMemory + 8),
		EphemeralStorage: n.at.I64(abi.NodeRowRequestedStorage),
		Pods:             int64(n.at.U32(abi.NodeRowPodCount)),
		scalars:          follow(n.at, abi.NodeRowRequestedScalars),
	}
}

// Pods are the pods that count against the node: bound, assumed and waiting.
func (n Node) Pods() List[Pod] { return listAt[Pod](n.at, abi.NodeRowPods) }

// FinishedPods are the node's pods that have Succeeded or Failed.
func (n Node) FinishedPods() List[Pod] { return listAt[Pod](n.at, abi.NodeRowFinished) }

// Images are the node's images, once per name.
func (n Node) Images() List[Image] { return listAt[Image](n.at, abi.NodeRowImages) }

// Devices yields the devices that its pods can be allocated, in no particular order. See [Needs.Devices].
func (n Node) Devices() iter.Seq[Device] {
	return func(yield func(Device) bool) {
		for entry := range listAt[record](n.at, abi.NodeRowDevices).All() {
			for device := range vecAt[Device](follow(entry.at, abi.EntryLink), abi.DeviceSize).All() {
				if !yield(device) {
					return
				}
			}
		}
	}
}

// Document is the whole object. It is null unless the plugin reads [NodeKind].
func (n Node) Document() Value { return Value{follow(n.at, abi.NodeRowDocument)} }
