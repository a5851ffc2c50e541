package berth

import (
	"berth.dev/sdk/internal/abi"
)

// PodState is where a pod stands with the scheduler. A waiting pod is an assumed one that Permit holds.
type PodState uint8

const (
	StatePending  PodState = abi.PodStatePending
	StateAssumed  PodState = abi.PodStateAssumed
	StateWaiting  PodState = abi.PodStateWaiting
	StateBound    PodState = abi.PodStateBound
	StateFinished PodState = abi.PodStateFinished
	StateAbsent   PodState = abi.PodStateAbsent
)

// IsPlaced reports whether the pod counts against a node.
func (s PodState) IsPlaced() bool { return s == StateAssumed || s == StateWaiting || s == StateBound }

// Phase is a pod's status.phase.
type Phase uint8

const (
	PodPending   Phase = abi.PhasePending
	PodRunning   Phase = abi.PhaseRunning
	PodSucceeded Phase = abi.PhaseSucceeded
	PodFailed    Phase = abi.PhaseFailed
	PodUnknown   Phase = abi.PhaseUnknown
)

// QOS is a pod's quality-of-service class.
type QOS uint8

const (
	QOSBestEffort QOS = abi.QosBestEffort
	QOSBurstable  QOS = abi.QosBurstable
	QOSGuaranteed QOS = abi.QosGuaranteed
)

// ContainerKind says when a container runs. A sidecar is an init container that keeps running.
type ContainerKind uint8

const (
	ContainerApp     ContainerKind = abi.ContainerKindApp
	ContainerInit    ContainerKind = abi.ContainerKindInit
	ContainerSidecar ContainerKind = abi.ContainerKindSidecar
)

// TaintEffect is what a taint does to pods that do not tolerate it.
type TaintEffect uint8

const (
	NoSchedule       TaintEffect = abi.TaintEffectNoSchedule
	PreferNoSchedule TaintEffect = abi.TaintEffectPreferNoSchedule
	NoExecute        TaintEffect = abi.TaintEffectNoExecute
)

// AffinityKind is the list that an [AffinityTerm] comes from.
type AffinityKind uint8

const (
	RequiredAffinity      AffinityKind = abi.AffinityKindRequiredAffinity
	RequiredAntiAffinity  AffinityKind = abi.AffinityKindRequiredAntiAffinity
	PreferredAffinity     AffinityKind = abi.AffinityKindPreferredAffinity
	PreferredAntiAffinity AffinityKind = abi.AffinityKindPreferredAntiAffinity
)

// Operator is the comparison in a [Requirement].
type Operator uint8

const (
	OpIn           Operator = abi.OperatorIn
	OpNotIn        Operator = abi.OperatorNotIn
	OpExists       Operator = abi.OperatorExists
	OpDoesNotExist Operator = abi.OperatorDoesNotExist
	OpGt           Operator = abi.OperatorGt
	OpLt           Operator = abi.OperatorLt
)
