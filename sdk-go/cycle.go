package berth

import (
	"strconv"
	"time"

	"berth.dev/sdk/internal/abi"
)

// Cycle is one attempt to place one pod, as one call of a hook sees it: what the hook can read, and what it can
// ask of Berth. Requests take effect in order when the hook returns, and not at all if it panics.
type Cycle struct {
	call  *abi.Call
	pod   Pod
	state StateData
}

// StateData is what a plugin remembers between the hooks of one cycle. Copy any strings that go into it.
type StateData interface {
	// Clone gives a copy for a dry run, which AddPod and RemovePod may change. A state that never changes
	// may return itself.
	Clone() StateData
}

// State is what an earlier hook of this cycle has set, or nil.
func (c *Cycle) State() StateData { return c.state }

// SetState keeps a state for the later hooks of this cycle. PreEnqueue, QueueSort, QueueShare and FormGroup
// come before the cycle, so what they set is dropped.
func (c *Cycle) SetState(state StateData) { c.state = state }

// Cluster is the cluster. In a dry run it stays as it really is.
func (c *Cycle) Cluster() Cluster { return Cluster{snapshot.Add(abi.Root)} }

// Now is the current time, which is virtual in `simulate`.
func (c *Cycle) Now() time.Time { return time.UnixMilli(c.call.Now) }

// QueuedAt is when the pod entered the queue. A failed attempt does not change that.
func (c *Cycle) QueuedAt() time.Time { return time.UnixMilli(c.call.QueuedAt) }

// PodsToPlace is the pod alone, except in the one PreFilter before a [Group] is tried: then it is the fewest
// members that will do.
func (c *Cycle) PodsToPlace() []Pod {
	var pods []Pod
	for member := range c.call.Input.Tagged(abi.TagMember) {
		if pod, found := c.Cluster().Pod(c.pod.Namespace(), string(member[1])); found {
			pods = append(pods, pod)
		}
	}
	if pods == nil {
		return []Pod{c.pod}
	}
	return pods
}

// GroupSize is, in PreScore, how many feasible nodes the node at this position stands for. That is 1, unless
// the plugin has promised answers per group.
func (c *Cycle) GroupSize(position int) int {
	if sizes := c.call.Input.First(abi.TagGroupSizes); position < len(sizes)/4 {
		return int(abi.U32(sizes, position))
	}
	return 1
}

// Level is how much a log line matters.
type Level string

const (
	LevelError Level = "error"
	LevelWarn  Level = "warn"
	LevelInfo  Level = "info"
	LevelDebug Level = "debug"
)

// EventType is the type of a Kubernetes event.
type EventType string

const (
	EventNormal  EventType = "Normal"
	EventWarning EventType = "Warning"
)

// putIfRoom is for chatter, which must not crowd out what decides the pod's fate.
func (c *Cycle) putIfRoom(tag uint32, fields ...string) {
	if len(c.call.Output) < abi.MaxOutput/4 {
		c.call.Output.Put(tag, fields...)
	}
}

// Log writes to the scheduler's log. Past 200 lines a second, the rest are dropped.
func (c *Cycle) Log(level Level, text string) {
	c.putIfRoom(abi.TagLog, string(level), cut(text, maxText))
}

// Event records an event on the pod. The reason is one word, such as ZoneChosen. A cycle keeps 16 events.
func (c *Cycle) Event(kind EventType, reason, text string) {
	c.putIfRoom(abi.TagEvent, string(kind), reason, cut(text, 1024))
}

// LeaveNote leaves a note for the hooks that follow in this cycle, of any plugin.
func (c *Cycle) LeaveNote(key, value string) { c.call.Output.Put(abi.TagNote, key, value) }

// Note is the latest note that the plugin named author left under a key, if any.
func (c *Cycle) Note(author, key string) (value string, found bool) {
	for note := range c.call.Input.Tagged(abi.TagNote) {
		if string(note[0]) == key && string(note[2]) == author {
			value, found = string(note[1]), true
		}
	}
	return value, found
}

// LabelPod, from PreFilter to Bind, asks for a label on the pod, written when it is bound.
func (c *Cycle) LabelPod(key, value string) { c.call.Output.Put(abi.TagLabel, key, value) }

// AnnotatePod is as LabelPod, for an annotation.
func (c *Cycle) AnnotatePod(key, value string) { c.call.Output.Put(abi.TagAnnotation, key, value) }

// LimitToNodes, from PreFilter, says that only these nodes can fit. No names set no limit.
func (c *Cycle) LimitToNodes(names ...string) {
	for _, name := range names {
		c.call.Output.Put(abi.TagNodeName, name)
	}
}

// SetConditionReason, from a PreFilter that rejects the pod, says that more nodes would not help. The pod's
// condition then has this word, such as QuotaExceeded, in place of Unschedulable, on which autoscalers act.
func (c *Cycle) SetConditionReason(reason string) { c.call.Output.Put(abi.TagConditionReason, reason) }

// Nominate, from PostFilter, holds room for the pod on a node, and evicts the victims if the hook succeeds.
// Each must be on that node and, without [Needs.EvictAnyPriority], of lower priority.
func (c *Cycle) Nominate(nodeName string, victims ...Pod) {
	c.call.Output.Put(abi.TagNominate, nodeName)
	for _, victim := range victims {
		c.call.Output.Put(abi.TagEvict, victim.UID())
	}
}

// Allow ends this plugin's hold on a waiting pod.
func (c *Cycle) Allow(pod Pod) { c.call.Output.Put(abi.TagAllow, pod.UID()) }

// Reject rejects a waiting pod, which is unreserved and queued again.
func (c *Cycle) Reject(pod Pod, reason string) {
	c.call.Output.Put(abi.TagReject, pod.UID(), cut(reason, maxText))
}

// Activate has a queued pod tried now, whatever its backoff.
func (c *Cycle) Activate(pod Pod) { c.call.Output.Put(abi.TagActivate, pod.UID()) }

// RetryAfter has a rejected pod tried again after a delay, even if nothing changes.
func (c *Cycle) RetryAfter(delay time.Duration) {
	c.putIfRoom(abi.TagRetryAfter, strconv.FormatInt(max(0, delay.Milliseconds()), 10))
}
