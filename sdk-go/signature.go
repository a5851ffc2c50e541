package berth

import (
	"encoding/binary"
	"iter"

	"berth.dev/sdk/internal/abi"
)

// Reuse is a promise of how far pods with equal signatures may share a plugin's answers.
type Reuse uint8

const (
	// ReuseNever promises nothing: the plugin is asked about every node.
	ReuseNever Reuse = abi.ReuseNever
	// ReusePerNode promises an unchanged node the same verdict and final score, whichever other nodes are asked
	// about with it. So NormalizeScore must not compare nodes.
	ReusePerNode Reuse = abi.ReusePerNode
	// ReuseScorePerGroup promises verdicts as ReusePerNode does, and scores as ReusePerGroup does.
	ReuseScorePerGroup Reuse = abi.ReuseScorePerGroup
	// ReusePerGroup promises that, within one cycle, nodes of one group with equal marks get the same verdict
	// and score. A verdict that depends on pods elsewhere in the cluster needs it.
	ReusePerGroup Reuse = abi.ReusePerGroup
	// ReuseScoreOnly promises scores as ReusePerNode does. No verdict is kept, so it may depend on anything. Score
	// comes first, also for nodes that Filter would reject. If the best node passes Filter, no other need be asked about.
	ReuseScoreOnly Reuse = abi.ReuseScoreOnly
)

// Signature is what a plugin's answers for a pod depend on. One of more than half a MiB counts as ReuseNever.
type Signature struct {
	bytes []byte
	marks abi.Records
}

// AddString adds text that the answers depend on.
func (s *Signature) AddString(text string) {
	s.AddInt(int64(len(text)))
	s.bytes = append(s.bytes, text...)
}

// AddInt adds a number that the answers depend on.
func (s *Signature) AddInt(number int64) { s.bytes = binary.AppendVarint(s.bytes, number) }

// Mark sets a few nodes apart from their groups for this cycle, each by an amount. A node's amounts add up, and
// all other nodes have 0. Each call is a separate mark, and marks are no part of the signature.
func (s *Signature) Mark(amounts iter.Seq2[Node, int]) {
	var field []byte
	for node, amount := range amounts {
		field = abi.AppendU32(field, uint32(node.Index()), uint32(amount))
	}
	s.marks.Put(abi.TagMarks, string(field))
}

func sign(plugin SignPlugin, c *Cycle) {
	var signature Signature
	reuse := plugin.Sign(c, c.pod, &signature)
	if len(signature.bytes)+len(signature.marks) > abi.MaxOutput/2 {
		return
	}
	c.call.Values[0] = int64(reuse)
	c.call.Output.Put(abi.TagSignature, string(signature.bytes))
	c.call.Output = append(c.call.Output, signature.marks...)
}
