package berthtest

import (
	"cmp"
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

var (
	effects = map[string]uint8{"PreferNoSchedule": abi.TaintEffectPreferNoSchedule, "NoExecute": abi.TaintEffectNoExecute}
	phases  = map[string]uint8{
		"Running": abi.PhaseRunning, "Succeeded": abi.PhaseSucceeded, "Failed": abi.PhaseFailed, "Unknown": abi.PhaseUnknown,
	}
	comparisons = map[string]string{"Gt": ">", "Lt": "<"}
)

func (a *archive) pod(m *manifest) (row int) {
	row = a.reserve(abi.PodRowSize)
	a.u32(row+abi.PodRowState, int(m.podState()))
	at := a.link(row+abi.PodRowDetail, abi.PodDetailSize)
	requests, scoring := m.requests(nil), m.requests(scoringDefaults)
	a.i64(at+abi.PodDetailRequests, requests["cpu"], requests["memory"], requests["ephemeral-storage"])
	a.i64(at+abi.PodDetailScoringRequests, scoring["cpu"], scoring["memory"])
	a.amounts(at+abi.PodDetailScalarRequests, requests.scalars())
	a.amounts(at+abi.PodDetailOverhead, m.Spec.Overhead)
	a.time(at+abi.PodDetailCreatedAt, m.Metadata.CreationTimestamp)
	a.time(at+abi.PodDetailStartedAt, m.Status.StartTime)
	a.time(row+abi.PodRowPlacedAt, cmp.Or(m.placedAt, m.Status.StartTime, m.Metadata.CreationTimestamp))
	a.placementRules(at, m)
	a.podParts(at, m)
	a.str(at+abi.PodDetailName, m.Metadata.Name)
	a.str(at+abi.PodDetailNamespace, m.Metadata.Namespace)
	a.str(at+abi.PodDetailUid, m.Metadata.UID)
	a.str(at+abi.PodDetailSchedulerName, m.Spec.SchedulerName)
	a.str(at+abi.PodDetailSchedulingGroup, m.Spec.SchedulingGroup.PodGroupName)
	if m.state == berth.StatePending {
		a.str(at+abi.PodDetailNodeName, m.Spec.NodeName)
	} else {
		a.str(at+abi.PodDetailNodeName, "")
	}
	a.labels(at+abi.PodDetailLabels, m.Metadata.Labels)
	a.labels(at+abi.PodDetailAnnotations, m.Metadata.Annotations)
	a.labels(at+abi.PodDetailNodeSelector, m.Spec.NodeSelector)
	a.u32(at+abi.PodDetailPriority, m.Spec.Priority)
	a.u32(at+abi.PodDetailActiveDeadlineSeconds, m.Spec.ActiveDeadlineSeconds)
	a.u8(at+abi.PodDetailPhase, phases[m.Status.Phase])
	a.flag(at+abi.PodDetailTerminating, m.Metadata.DeletionTimestamp != nil)
	a.flag(at+abi.PodDetailMayPreempt, m.mayPreempt())
	vec(a, at+abi.PodDetailTolerations, abi.TolerationSize, m.Spec.Tolerations, a.toleration)
	vec(a, at+abi.PodDetailSchedulingGates, abi.StrSize, m.Spec.SchedulingGates, func(at int, gate struct{ Name string }) {
		a.str(at, gate.Name)
	})
	vec(a, at+abi.PodDetailVolumeImages, abi.StrSize, volumeImages(m), a.str)
	a.containers(at+abi.PodDetailContainers, m.Spec)
	if i := slices.IndexFunc(m.Metadata.OwnerReferences, func(it owner) bool { return it.Controller }); i >= 0 {
		a.flag(at+abi.PodDetailOwner, true)
		a.owner(at+abi.PodDetailOwner+abi.OptionValue, m.Metadata.OwnerReferences[i])
	}
	return row
}

func (a *archive) owner(at int, it owner) {
	a.str(at+abi.OwnerApiVersion, it.APIVersion)
	a.str(at+abi.OwnerKind, it.Kind)
	a.str(at+abi.OwnerName, it.Name)
	a.str(at+abi.OwnerUid, it.UID)
}

func (a *archive) containers(at int, of spec) {
	written := 0
	vec(a, at, abi.ContainerSize, slices.Concat(of.InitContainers, of.Containers), func(at int, it container) {
		a.str(at+abi.ContainerName, it.Name)
		a.str(at+abi.ContainerImage, it.Image)
		a.amounts(at+abi.ContainerRequests, it.requests(nil))
		a.amounts(at+abi.ContainerLimits, it.Resources.Limits)
		if isInit := written < len(of.InitContainers); isInit && it.RestartPolicy == "Always" {
			a.u8(at+abi.ContainerKind, abi.ContainerKindSidecar)
		} else if isInit {
			a.u8(at+abi.ContainerKind, abi.ContainerKindInit)
		}
		written++
	})
}

func (a *archive) toleration(at int, it taint) {
	a.str(at+abi.TolerationKey, it.Key)
	a.str(at+abi.TolerationValue, comparisons[it.Operator]+it.Value)
	a.flag(at+abi.TolerationEffect, it.Effect != "")
	a.u8(at+abi.TolerationEffect+1, effects[it.Effect])
	a.flag(at+abi.TolerationAnyValue, it.Operator == "Exists")
}

// node writes what a node says of itself.
func (a *archive) node(m *manifest, index int) (row int) {
	row = a.reserve(abi.NodeRowSize)
	flags := abi.NodePresent
	if m.Spec.Unschedulable {
		flags |= abi.NodeUnschedulable
	}
	if len(m.Spec.Taints) > 0 {
		flags |= abi.NodeTainted
	}
	a.u32(row+abi.NodeRowFlags, flags)
	a.u32(row+abi.NodeRowIndex, index)
	room := m.Status.Allocatable
	a.u32(row+abi.NodeRowAllocatablePods, int(room["pods"]))
	a.i64(row+abi.NodeRowAllocatable, room["cpu"], room["memory"])
	a.i64(row+abi.NodeRowAllocatableStorage, room["ephemeral-storage"])
	a.amounts(a.link(row+abi.NodeRowAllocatableScalars, abi.VecSize), room.scalars())

	at := a.link(row+abi.NodeRowDetail, abi.NodeDetailSize)
	a.labels(at+abi.NodeDetailLabels, m.Metadata.Labels)
	a.labels(at+abi.NodeDetailAnnotations, m.Metadata.Annotations)
	conditions := map[string]string{}
	for _, condition := range m.Status.Conditions {
		conditions[condition.Type] = condition.Status
	}
	a.labels(at+abi.NodeDetailConditions, conditions)
	vec(a, at+abi.NodeDetailTaints, abi.TaintSize, m.Spec.Taints, func(at int, it taint) {
		a.str(at+abi.TaintKey, it.Key)
		a.str(at+abi.TaintValue, it.Value)
		a.u8(at+abi.TaintEffect, effects[it.Effect])
	})
	return row
}

// totals writes what a node's pods request and hold.
func (a *archive) totals(row int, pods []*manifest) {
	requested, nonZero := amounts{}, amounts{}
	for _, pod := range pods {
		requested.add(pod.requests(nil))
		nonZero.add(pod.requests(scoringDefaults))
	}
	flags := int(abi.U32(a.bytes[row+abi.NodeRowFlags:], 0)) &^ abi.NodeHostPorts
	if slices.ContainsFunc(pods, func(pod *manifest) bool { return hostPorts(pod) != nil }) {
		flags |= abi.NodeHostPorts
	}
	a.u32(row+abi.NodeRowFlags, flags)
	a.u32(row+abi.NodeRowPodCount, len(pods))
	a.i64(row+abi.NodeRowRequested, requested["cpu"], requested["memory"])
	a.i64(row+abi.NodeRowNonZeroRequested, nonZero["cpu"], nonZero["memory"])
	a.i64(row+abi.NodeRowRequestedStorage, requested["ephemeral-storage"])
	a.amounts(a.link(row+abi.NodeRowRequestedScalars, abi.VecSize), requested.scalars())
}
