package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Cluster is the cluster, as it stands for the length of one hook.
type Cluster struct{ root mem.Ptr }

// Nodes are all the nodes.
func (c Cluster) Nodes() List[Node] { return listAt[Node](c.root, abi.RootNodes) }

// Node is the node with this name, if there is one.
func (c Cluster) Node(name string) (Node, bool) {
	entry, _ := rootTable(abi.RootNodesByName).find(name)
	node := Node{follow(entry, abi.EntryLink)}
	return node, node.IsPresent()
}

// NodeIndexes is one more than the largest [Node.Index]: the length for a table with a cell per node.
func (c Cluster) NodeIndexes() int { return int(c.root.U32(abi.RootNodeIndexes)) }

// NodeGeneration changes whenever a node comes or goes, or its labels, taints or cordon change, and with the
// cluster's version.
func (c Cluster) NodeGeneration() uint64 { return uint64(c.root.I64(abi.RootGeneration)) }

// KubernetesMinor is the cluster's version, such as 36 for Kubernetes 1.36, or 0 if it is not known. An upgrade
// changes it.
func (c Cluster) KubernetesMinor() int { return int(c.root.U32(abi.RootKubernetesMinor)) }

// LabelValue is what [Node.LabelValue] gives for a label with this text, if any node has one.
func (c Cluster) LabelValue(text string) (LabelValue, bool) {
	entry, found := rootTable(abi.RootLabelValues).find(text)
	return LabelValue(entry.Since(snapshot)), found
}

// Pod is the pod with this name, whatever its state, if there is one.
func (c Cluster) Pod(namespace, name string) (Pod, bool) {
	for pod := range filed[Pod](rootTable(abi.RootPodsByName), pairKey(namespace, name)).All() {
		return pod, true
	}
	return Pod{snapshot}, false
}

// WaitingPods are the pods that Permit plugins hold.
func (c Cluster) WaitingPods() List[Pod] { return listAt[Pod](c.root, abi.RootWaiting) }

// NominatedPods are the pending pods that have preempted, and for which room is held.
func (c Cluster) NominatedPods() List[Pod] { return listAt[Pod](c.root, abi.RootNominated) }

// PreemptedPods are the victims of preemption that have yet to leave.
func (c Cluster) PreemptedPods() List[Pod] { return listAt[Pod](c.root, abi.RootPreempted) }

// PodsInSchedulingGroup are the unfinished pods that have this [Pod.SchedulingGroup].
func (c Cluster) PodsInSchedulingGroup(namespace, group string) List[Pod] {
	return filed[Pod](rootTable(abi.RootPodsBySchedulingGroup), pairKey(namespace, group))
}

// PodsUsingClaim are the placed pods that mount a PersistentVolumeClaim.
func (c Cluster) PodsUsingClaim(namespace, claim string) List[Pod] {
	return filed[Pod](rootTable(abi.RootPodsByClaim), pairKey(namespace, claim))
}

// SameLabelPods yields every group of unfinished pods. Prefer [Cluster.SameLabelPodsWith].
func (c Cluster) SameLabelPods() iter.Seq[SameLabelPods] {
	return entries[SameLabelPods](rootTable(abi.RootSameLabelPods))
}

// SameLabelPodsWith gives the groups of unfinished pods, in any namespace, that have this label.
func (c Cluster) SameLabelPodsWith(key, value string) List[SameLabelPods] {
	return filed[SameLabelPods](rootTable(abi.RootSameLabelPodsByLabel), pairKey(key, value))
}

// TermsSelecting yields the distinct affinity terms of other pods whose selector matches the labels. Each
// comes with the nodes that hold such pods, and how many times the term occurs on each.
func (c Cluster) TermsSelecting(labels Labels) iter.Seq2[AffinityTerm, iter.Seq2[Node, int]] {
	var keys []string
	for key, value := range labels.All() {
		keys = append(keys, pairKey(key, value))
	}
	// Terms with no In requirement to be filed under have the empty key.
	keys = append(keys, "")
	return func(yield func(AffinityTerm, iter.Seq2[Node, int]) bool) {
		for _, key := range keys {
			for entry := range filed[record](rootTable(abi.RootTermsByLabel), key).All() {
				term := AffinityTerm{recordKeyOf(entry.at, abi.AffinityTermSize)}
				selector, selects := term.Selector()
				if selects && selector.Matches(labels) && !yield(term, placementsOf(entry.at)) {
					return
				}
			}
		}
	}
}

// Image is the image with exactly this name, if any node has it.
func (c Cluster) Image(name string) (Image, bool) {
	entry, found := rootTable(abi.RootImages).find(name)
	return Image{entry}, found
}

// Objects are the objects of a kind. There are none unless the plugin lists it in [Needs.Reads].
func (c Cluster) Objects(kind Kind) Objects {
	entry, _ := rootTable(abi.RootKinds).find(pairKey(kind.APIVersion, kind.Kind))
	return Objects{entry}
}

// SameLabelPods are the unfinished pods that share a namespace and labels, such as one ReplicaSet's. A
// selector need be matched only once for them all.
type SameLabelPods struct{ at mem.Ptr }

func (s SameLabelPods) key() mem.Ptr { return recordKeyOf(s.at, abi.SameLabelPodsKeySize) }

// Namespace is the pods' namespace.
func (s SameLabelPods) Namespace() string { return s.key().Str(abi.SameLabelPodsKeyNamespace) }

// Labels are the pods' labels.
func (s SameLabelPods) Labels() Labels { return Labels{s.key().Add(abi.SameLabelPodsKeyLabels)} }

// IsTerminating reports whether the pods are being deleted. Such pods form their own group.
func (s SameLabelPods) IsTerminating() bool { return s.key().Bool(abi.SameLabelPodsKeyTerminating) }

// Pods are the pods, pending ones included.
func (s SameLabelPods) Pods() List[Pod] { return listAt[Pod](s.at, abi.EntryLink) }

// Placements yields the nodes that hold these pods, and how many each holds.
func (s SameLabelPods) Placements() iter.Seq2[Node, int] { return placementsOf(s.at) }

// Image is one name of a container image that nodes report.
type Image struct{ at mem.Ptr }

// Name is the name, with its tag or digest.
func (i Image) Name() string { return keyOf(i.at) }

// Size is the size in bytes, from the first node that reported it.
func (i Image) Size() int64 { return i.at.I64(abi.EntryNumber) }

// Nodes are the nodes that have it.
func (i Image) Nodes() List[Node] { return listAt[Node](i.at, abi.EntryList) }

// IsOn reports whether the node has it.
func (i Image) IsOn(node Node) bool {
	for image := range node.Images().All() {
		if image == i {
			return true
		}
	}
	return false
}
