package berth

import (
	"iter"
	"time"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Pod is a pod. Two are == if they are the same pod.
type Pod struct{ at mem.Ptr }

func (p Pod) detail() mem.Ptr          { return follow(p.at, abi.PodRowDetail) }
func (p Pod) field(offset int) mem.Ptr { return p.detail().Add(offset) }

// Name is the pod's name.
func (p Pod) Name() string { return p.detail().Str(abi.PodDetailName) }

// Namespace is the pod's namespace.
func (p Pod) Namespace() string { return p.detail().Str(abi.PodDetailNamespace) }

// UID is the pod's UID.
func (p Pod) UID() string { return p.detail().Str(abi.PodDetailUid) }

// SchedulerName is spec.schedulerName.
func (p Pod) SchedulerName() string { return p.detail().Str(abi.PodDetailSchedulerName) }

// Labels are the pod's labels.
func (p Pod) Labels() Labels { return Labels{p.field(abi.PodDetailLabels)} }

// Label is one label's value, or "" if there is none.
func (p Pod) Label(key string) string { return p.Labels().Get(key) }

// Annotations are the pod's annotations, less kubectl's copy of the last applied configuration.
func (p Pod) Annotations() Labels { return Labels{p.field(abi.PodDetailAnnotations)} }

// Owner is the pod's controller, if it has one.
func (p Pod) Owner() (Owner, bool) {
	return Owner{p.field(abi.PodDetailOwner + abi.OptionValue)}, p.detail().Bool(abi.PodDetailOwner)
}

// Containers are the pod's init containers, then its app containers.
func (p Pod) Containers() List[Container] {
	return vecAt[Container](p.field(abi.PodDetailContainers), abi.ContainerSize)
}

// Requests is what the pod takes from a node, as kube-scheduler adds it up.
func (p Pod) Requests() Resources { return p.requests(abi.PodDetailRequests) }

// NonZeroRequests counts 100m and 200Mi for containers that name no CPU or memory, as scoring does.
func (p Pod) NonZeroRequests() Resources { return p.requests(abi.PodDetailScoringRequests) }

func (p Pod) requests(cpuAndMemory int) Resources {
	detail := p.detail()
	return Resources{
		MilliCPU:         detail.I64(cpuAndMemory),
		Memory:           detail.I64(cpuAndMemory + 8),
		EphemeralStorage: detail.I64(abi.PodDetailRequests + 16),
		Pods:             1,
		scalars:          detail.Add(abi.PodDetailScalarRequests),
	}
}

// Overhead is spec.overhead.
func (p Pod) Overhead() Amounts { return Amounts{p.field(abi.PodDetailOverhead)} }

// HostPorts are the ports of the pod's app containers and sidecars.
func (p Pod) HostPorts() List[HostPort] {
	return vecAt[HostPort](p.field(abi.PodDetailHostPorts), abi.HostPortSize)
}

// Tolerations are the pod's tolerations.
func (p Pod) Tolerations() List[Toleration] {
	return vecAt[Toleration](p.field(abi.PodDetailTolerations), abi.TolerationSize)
}

// Tolerates reports whether any of the pod's tolerations matches the taint.
func (p Pod) Tolerates(taint Taint) bool {
	for toleration := range p.Tolerations().All() {
		if toleration.Tolerates(taint.Key(), taint.Value(), taint.Effect()) {
			return true
		}
	}
	return false
}

// NodeSelector is spec.nodeSelector.
func (p Pod) NodeSelector() Labels { return Labels{p.field(abi.PodDetailNodeSelector)} }

// RequiredNodeAffinity gives the terms of which a node must match one, if the pod has such an affinity.
func (p Pod) RequiredNodeAffinity() (List[NodeSelectorTerm], bool) {
	option := p.field(abi.PodDetailRequiredNodeAffinity)
	if !option.Bool(0) {
		return List[NodeSelectorTerm]{}, false
	}
	return vecAt[NodeSelectorTerm](option.Add(abi.OptionValue), abi.NodeSelectorTermSize), true
}

// PreferredNodeAffinity gives the preferred terms of the pod's node affinity.
func (p Pod) PreferredNodeAffinity() List[NodeSelectorTerm] {
	return vecAt[NodeSelectorTerm](p.field(abi.PodDetailPreferredNodeAffinity), abi.NodeSelectorTermSize)
}

// AffinityTerms are all the terms of the pod's inter-pod affinity and anti-affinity.
func (p Pod) AffinityTerms() List[AffinityTerm] {
	return vecAt[AffinityTerm](p.field(abi.PodDetailAffinityTerms), abi.AffinityTermSize)
}

// SpreadConstraints are the pod's topology spread constraints.
func (p Pod) SpreadConstraints() List[SpreadConstraint] {
	return vecAt[SpreadConstraint](p.field(abi.PodDetailSpreadConstraints), abi.SpreadConstraintSize)
}

// Claims are the PersistentVolumeClaims that it mounts.
func (p Pod) Claims() List[Claim] { return vecAt[Claim](p.field(abi.PodDetailClaims), abi.ClaimSize) }

// Disks are the disks that it names directly.
func (p Pod) Disks() List[Disk] { return vecAt[Disk](p.field(abi.PodDetailDisks), abi.DiskSize) }

// HasResourceClaims reports whether the pod has spec.resourceClaims.
func (p Pod) HasResourceClaims() bool { return p.detail().Bool(abi.PodDetailResourceClaims) }

// ResourceClaims are the entries of the pod's spec.resourceClaims that need a claim.
func (p Pod) ResourceClaims() List[ResourceClaim] {
	return vecAt[ResourceClaim](p.field(abi.PodDetailClaimReferences), abi.ResourceClaimSize)
}

// VolumeImages yields the images that it mounts as volumes.
func (p Pod) VolumeImages() iter.Seq[string] {
	return stringsAt(p.field(abi.PodDetailVolumeImages))
}

// SchedulingGates yields the names of its scheduling gates.
func (p Pod) SchedulingGates() iter.Seq[string] {
	return stringsAt(p.field(abi.PodDetailSchedulingGates))
}

// SchedulingGroup is spec.schedulingGroup.podGroupName, or spec.workloadRef as name/podGroup/replicaKey, or "".
func (p Pod) SchedulingGroup() string { return p.detail().Str(abi.PodDetailSchedulingGroup) }

// ActiveDeadline is the longest that it may run, or 0 if there is no limit.
func (p Pod) ActiveDeadline() time.Duration {
	return time.Duration(p.detail().U32(abi.PodDetailActiveDeadlineSeconds)) * time.Second
}

// Priority is spec.priority.
func (p Pod) Priority() int32 { return p.detail().I32(abi.PodDetailPriority) }

// MayPreempt reports whether the pod's preemptionPolicy lets it evict others.
func (p Pod) MayPreempt() bool { return p.detail().Bool(abi.PodDetailMayPreempt) }

// QOS is the pod's quality-of-service class.
func (p Pod) QOS() QOS { return QOS(p.detail().U8(abi.PodDetailQos)) }

// Phase is status.phase.
func (p Pod) Phase() Phase { return Phase(p.detail().U8(abi.PodDetailPhase)) }

// IsTerminating reports whether the pod is being deleted.
func (p Pod) IsTerminating() bool { return p.detail().Bool(abi.PodDetailTerminating) }

// State is where the pod stands with the scheduler.
func (p Pod) State() PodState { return PodState(min(p.at.U32(abi.PodRowState), abi.PodStateAbsent)) }

// SpecNodeName is spec.nodeName, which an assumed pod does not have yet.
func (p Pod) SpecNodeName() string { return p.detail().Str(abi.PodDetailNodeName) }

// Node is the node that it is placed on or finished on, if any.
func (p Pod) Node() (Node, bool) {
	return Node{follow(p.at, abi.PodRowNode)}, p.at.U32(abi.PodRowNode) != 0
}

// CreatedAt is when the pod was created, or the zero time if a manifest does not say.
func (p Pod) CreatedAt() time.Time { return timeOrZero(p.detail().I64(abi.PodDetailCreatedAt)) }

// StartedAt is status.startTime, or the zero time.
func (p Pod) StartedAt() time.Time { return timeOrZero(p.detail().I64(abi.PodDetailStartedAt)) }

// PlacedAt is when the pod was assumed, or else bound. It is the zero time for a pod with no node.
func (p Pod) PlacedAt() time.Time {
	if _, placed := p.Node(); !placed {
		return time.Time{}
	}
	return time.UnixMilli(p.at.I64(abi.PodRowPlacedAt))
}

// Document is the whole object. For any pod but the cycle's own, it is null unless the plugin reads [PodKind].
func (p Pod) Document() Value {
	if p.at.U32(abi.PodRowCycleDocument) != 0 {
		return Value{follow(p.at, abi.PodRowCycleDocument)}
	}
	return Value{follow(p.at, abi.PodRowDocument)}
}

func timeOrZero(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
