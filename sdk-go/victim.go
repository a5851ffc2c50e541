package berth

import (
	"slices"

	"berth.dev/sdk/internal/abi"
)

// Victim is a pod that may be evicted.
type Victim struct {
	Pod Pod
	// Reluctance makes it a last resort: Berth prefers the victims whose reluctance adds up to least.
	Reluctance uint32
}

func chooseVictims(plugin ChooseVictimsPlugin, c *Cycle, node Node) Status {
	pods := slices.Collect(node.Pods().All())
	offer := c.call.Input.First(abi.TagVictims)
	victims := make([]Victim, len(offer)/8)
	for i := range victims {
		victims[i] = Victim{pods[abi.U32(offer, 2*i)], abi.U32(offer, 2*i+1)}
	}
	var chosen []byte
	for _, victim := range plugin.ChooseVictims(c, c.pod, node, victims) {
		position := slices.Index(pods, victim.Pod)
		if position < 0 {
			return NewStatus(Error, "it chose a victim that is not on the node")
		}
		chosen = abi.AppendU32(chosen, uint32(position), victim.Reluctance)
	}
	c.call.Output.Put(abi.TagVictims, string(chosen))
	return Status{}
}
