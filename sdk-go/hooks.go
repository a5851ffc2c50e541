package berth

// A plugin implements only the hooks that it needs. Each may answer Success or Error, and says what else. To
// "reject" is to answer Unschedulable or UnschedulableAndUnresolvable. docs/hooks.md shows their order.

// PreEnqueuePlugin decides whether the pod may enter the queue. It may reject.
type PreEnqueuePlugin interface {
	PreEnqueue(cycle *Cycle, pod Pod) Status
}

// QueueSortPlugin gives the pod's place in the queue, in place of PrioritySort: the smallest key goes first.
// The default key is the negated priority, then [Cycle.QueuedAt] in milliseconds.
type QueueSortPlugin interface {
	SortKey(cycle *Cycle, pod Pod) [4]int64
}

// QueueSharePlugin names the share that the pod counts against, such as its team's, or "" for none. Among pods
// whose sort keys begin alike, the share with the lowest standing goes first.
type QueueSharePlugin interface {
	QueueShare(cycle *Cycle, pod Pod) (name string, standing int64)
}

// MoveCostPlugin says what moving a running pod costs beyond its own eviction, counted in evictions. A rejection keeps
// the pod where it is.
type MoveCostPlugin interface {
	MoveCost(cycle *Cycle, pod Pod) (uint32, Status)
}

// ReportPlugin sets the status of objects of the kinds in [Needs.Writes], and exports metrics. It is about no pod, and
// runs in rounds on the leader: first for no object, and then for up to 128 at a time.
type ReportPlugin interface {
	Report(report Report)
}

// FormGroupPlugin has the pod placed together with others, or not at all. The first plugin to give a group
// decides, and nil asks the next. A rejection keeps the pod waiting.
type FormGroupPlugin interface {
	FormGroup(cycle *Cycle, pod Pod) (*Group, Status)
}

// PreFilterPlugin works once per cycle, before any node is filtered. A rejection rules out every node. Skip
// spares this plugin's Filter, AddPod and RemovePod.
type PreFilterPlugin interface {
	PreFilter(cycle *Cycle, pod Pod) Status
}

// SignPlugin lets equal pods share this plugin's answers. After PreFilter, it adds to the signature all that the
// answers depend on, other than the config and the node with its pods, and returns what it promises.
//
// The plugin's Filter, PreScore and Score must then not read or leave notes, or make other requests.
type SignPlugin interface {
	Sign(cycle *Cycle, pod Pod, signature *Signature) Reuse
}

// NodeGroupPlugin gives the node's group, for a plugin that promises answers per group. Any number will do, if
// it depends only on the signature and the node.
type NodeGroupPlugin interface {
	NodeGroup(cycle *Cycle, pod Pod, node Node) int32
}

// FilterPlugin decides whether the pod fits a node. A rejection rules the node out, and preemption tries only
// those rejected as Unschedulable. It also runs in dry runs, on a node with pods added or removed.
type FilterPlugin interface {
	Filter(cycle *Cycle, pod Pod, node Node) Status
}

// AddPodPlugin updates the cloned state of a dry run, as if another pod were on the node. A plugin that counts
// pods in PreFilter needs both this and [RemovePodPlugin].
type AddPodPlugin interface {
	AddPod(cycle *Cycle, pod, added Pod, node Node) Status
}

// RemovePodPlugin updates the cloned state of a dry run, as if another pod had left the node.
type RemovePodPlugin interface {
	RemovePod(cycle *Cycle, pod, removed Pod, node Node) Status
}

// PostFilterPlugin makes room when no node fits, usually with [Cycle.Nominate]. The codes are the verdicts on
// the nodes. Unschedulable asks the next plugin, and UnschedulableAndUnresolvable ends the phase.
type PostFilterPlugin interface {
	PostFilter(cycle *Cycle, pod Pod, nodes List[Node], codes []Code) Status
}

// ChooseVictimsPlugin returns which of a node's pods may be evicted for this one. It is offered those of lower
// priority, and adding others needs [Needs.EvictAnyPriority]. Berth evicts as few as the pod needs.
type ChooseVictimsPlugin interface {
	ChooseVictims(cycle *Cycle, pod Pod, node Node, victims []Victim) []Victim
}

// PreScorePlugin works once before scoring, with the feasible nodes. Skip spares this plugin's Score.
type PreScorePlugin interface {
	PreScore(cycle *Cycle, pod Pod, nodes List[Node]) Status
}

// ScorePlugin rates a feasible node. After NormalizeScore, a score must lie between 0 and [MaxNodeScore].
type ScorePlugin interface {
	Score(cycle *Cycle, pod Pod, node Node) (int64, Status)
}

// NormalizeScorePlugin rescales the scores of a [ScorePlugin], which are in the order of the nodes. See [Normalize].
type NormalizeScorePlugin interface {
	NormalizeScore(cycle *Cycle, pod Pod, nodes List[Node], scores []int64) Status
}

// ChooseDevicesPlugin returns those of the offered devices that a request may have, the best first. It runs
// before Reserve, for each request and alternative that has a count. Adding a device is a failure.
type ChooseDevicesPlugin interface {
	ChooseDevices(cycle *Cycle, pod Pod, node Node, request DeviceRequest, devices []Device) []Device
}

// ReservePlugin learns that the pod now counts against a node, though it is not yet bound. It may reject.
type ReservePlugin interface {
	Reserve(cycle *Cycle, pod Pod, nodeName string) Status
}

// UnreservePlugin learns that an assumed pod will not be bound after all. It runs even if this plugin's Reserve
// did not, and after a fault the state is nil.
type UnreservePlugin interface {
	Unreserve(cycle *Cycle, pod Pod, nodeName string)
}

// PermitPlugin lets the pod go on to binding, rejects it, or holds it with [WaitFor] until [Cycle.Allow].
type PermitPlugin interface {
	Permit(cycle *Cycle, pod Pod, nodeName string) Status
}

// PreBindPlugin makes a last check before binding. It may reject.
type PreBindPlugin interface {
	PreBind(cycle *Cycle, pod Pod, nodeName string) Status
}

// BindPlugin has Berth write the binding if it succeeds. Skip asks the next plugin. It may reject.
type BindPlugin interface {
	Bind(cycle *Cycle, pod Pod, nodeName string) Status
}

// PostBindPlugin learns that the pod is bound.
type PostBindPlugin interface {
	PostBind(cycle *Cycle, pod Pod, nodeName string)
}
