package main

import (
	"slices"
	"strconv"
	"strings"
	"time"

	berth "berth.dev/sdk"
)

// follow does what a pod's labels tell the plugin to do. The key is a hook's name, as in `Reserve: reject`.
func follow(cycle *berth.Cycle, pod berth.Pod, hook string) berth.Status {
	switch pod.Label(hook) {
	case "skip":
		return berth.NewStatus(berth.Skip, "")
	case "reject":
		return berth.NewStatus(berth.Unschedulable, "told to reject")
	case "fail":
		return berth.NewStatus(berth.Error, "told to fail")
	case "wait":
		return berth.WaitFor(3 * time.Second)
	case "give-up":
		cycle.SetConditionReason("GaveUp")
		return berth.NewStatus(berth.Unschedulable, "told to give up")
	case "misname":
		cycle.SetConditionReason("two words")
	case "note":
		cycle.LeaveNote("told", "noted")
	case "read":
		note, found := cycle.Note("conformance", "told")
		if !found {
			note = "nothing"
		}
		say(cycle, hook, "reads", note)
	case "hoard":
		cycle.LeaveNote("told", strings.Repeat("0", 300_000))
	case "overfill":
		cycle.Store().Set("told", strings.Repeat("0", 70_000))
	case "chatter":
		for number := range 20 {
			cycle.Event(berth.EventNormal, "Chatter", strconv.Itoa(number))
		}
	case "limit":
		cycle.LimitToNodes("n1")
	case "nominate-nowhere":
		cycle.Nominate("nowhere")
	case "clear":
		cycle.Nominate("n1", slices.Collect(must(cycle.Cluster().Node("n1")).Pods().All())...)
	}
	return berth.Status{}
}
