package berth_test

import (
	"testing"
	"time"

	berth "berth.dev/sdk"
	"berth.dev/sdk/berthtest"
)

// These tests cover what the conformance transcripts do not reach: single hooks, and Cycle.Reject.

// byName acts on the pod's name.
type byName struct{}

func (byName) PreEnqueue(cycle *berth.Cycle, _ berth.Pod) berth.Status {
	cycle.LeaveNote("admitted", "yes")
	return berth.Status{}
}

func (byName) PreFilter(cycle *berth.Cycle, pod berth.Pod) berth.Status {
	if _, found := cycle.Note(berthtest.NoteAuthor, "admitted"); found || pod.Name() == "rejected" {
		return berth.NewStatus(berth.Unschedulable, "rejected")
	}
	return berth.Status{}
}

func (byName) PostFilter(cycle *berth.Cycle, _ berth.Pod, nodes berth.List[berth.Node], _ []berth.Code) berth.Status {
	cycle.Nominate(nodes.At(0).Name())
	return berth.Status{}
}

func (byName) Permit(cycle *berth.Cycle, _ berth.Pod, _ string) berth.Status {
	for waiting := range cycle.Cluster().WaitingPods().All() {
		cycle.Reject(waiting, "replaced")
	}
	return berth.WaitFor(time.Second)
}

func (byName) PreBind(*berth.Cycle, berth.Pod, string) berth.Status {
	return berth.WaitFor(time.Second)
}

func harnessByName(t *testing.T) *berthtest.Harness {
	register(byName{}, berth.Needs{})
	harness := berthtest.New(t, "")
	harness.Apply(node)
	return harness
}

func TestANoteFromPreEnqueueDoesNotReachTheAttempt(t *testing.T) {
	equal(t, harnessByName(t).Attempt(web).Feasible, []string{"a"})
}

func TestPostFilterGetsTheNodesThatPreFilterRuledOut(t *testing.T) {
	harness := harnessByName(t)
	attempt := harness.Attempt(`{"kind": "Pod", "metadata": {"name": "rejected"}}`)
	harness.Requests = nil
	equal(t, attempt.PostFilter(), berth.Status{})
	equal(t, harness.Requests, [][]string{{"Nominate", "a"}})
}

func TestASingleHookMayNotGiveAnIllegalStatus(t *testing.T) {
	attempt := harnessByName(t).Attempt(web)
	equal(t, attempt.Reserve("a"), berth.Status{})
	equal(t, attempt.PreBind().Code(), berth.Error)
}

func TestAWaitingPodIsRejectedByARequestOrByItsTimeout(t *testing.T) {
	harness := harnessByName(t)
	outcomes := harness.Schedule(web, `{"kind": "Pod", "metadata": {"name": "second"}}`)
	equal(t, []string{outcomes[0].Status.Reason(), outcomes[1].Status.Reason()}, []string{"replaced", "rejected due to timeout"})
	equal(t, harness.Now, time.UnixMilli(1000))
}
