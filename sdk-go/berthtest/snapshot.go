package berthtest

import (
	"maps"
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// snapshot is the cluster as one call sees it.
type snapshot struct {
	archive
	nodes map[string]int
	pods  map[string]int
	store int
}

func (h *Harness) snapshot() *snapshot {
	s := &snapshot{nodes: map[string]int{}, pods: map[string]int{}}
	s.reserve(abi.Root + abi.RootSize)
	s.i64(abi.Root+abi.RootGeneration, h.revision)
	s.u32(abi.Root+abi.RootKubernetesMinor, h.kubernetesMinor)
	nodes, pods := h.ofKind("Node"), h.ofKind("Pod")
	s.putNodes(h, nodes)
	s.putPods(h, pods)
	for _, node := range nodes {
		name := node.Metadata.Name
		s.putPodsOn(s.nodes[name], h.podsOn(name))
	}
	s.putColumns(nodes)
	s.putImages(nodes)
	s.putGroups(pods)
	s.putPlaced(pods)
	s.putKinds(h)
	s.putStore(h.Store)
	return s
}

func (s *snapshot) putNodes(h *Harness, nodes []*manifest) {
	var rows []int
	_, firstDevice := h.allDevices()
	for index, node := range nodes {
		name, row := node.Metadata.Name, s.node(node, index)
		s.nodes[name] = row
		rows = append(rows, row)
		s.i64(row+abi.NodeRowRevision, h.revision<<32|int64(index))
		if h.declares("with devices") {
			s.devices(row, name, h.devices[name], firstDevice[name])
		}
		if h.reads(node) {
			s.document(s.link(row+abi.NodeRowDocument, abi.DocumentSize), node.document)
		}
	}
	s.list(abi.Root+abi.RootNodes, rows)
	s.u32(abi.Root+abi.RootNodeIndexes, len(rows))
	for name, entry := range s.table(abi.Root+abi.RootNodesByName, sortedKeys(s.nodes)) {
		s.u32(entry+abi.EntryLink, s.nodes[name])
		s.u32(s.nodes[name]+abi.NodeRowName, entry)
	}
}

func (s *snapshot) putPods(h *Harness, pods []*manifest) {
	byName, byGroup, finished := map[string][]int{}, map[string][]int{}, map[int][]int{}
	var waiting []int
	for _, pod := range pods {
		row, node := s.pod(pod), s.nodes[pod.Spec.NodeName]
		s.pods[pod.nameKey()] = row
		byName[pod.nameKey()] = []int{row}
		s.u32(row+abi.PodRowNode, node)
		if h.reads(pod) {
			s.document(s.link(row+abi.PodRowDocument, abi.DocumentSize), pod.document)
		}
		if pod.podState() == berth.StateWaiting {
			waiting = append(waiting, row)
		}
		if pod.podState() == berth.StateFinished {
			finished[node] = append(finished[node], row)
		} else if group := pod.Spec.SchedulingGroup.PodGroupName; group != "" {
			key := pod.Metadata.Namespace + "\x00" + group
			byGroup[key] = append(byGroup[key], row)
		}
	}
	for _, node := range s.nodes {
		s.list(node+abi.NodeRowFinished, finished[node])
	}
	s.list(abi.Root+abi.RootWaiting, waiting)
	s.index(abi.Root+abi.RootPodsByName, byName)
	s.index(abi.Root+abi.RootPodsBySchedulingGroup, byGroup)
}

func (s *snapshot) putPodsOn(node int, pods []*manifest) {
	var rows []int
	for _, pod := range pods {
		rows = append(rows, s.pods[pod.nameKey()])
	}
	s.list(node+abi.NodeRowPods, rows)
	s.totals(node, pods)
}

// view is a copy of a node's row with other pods on it.
func (s *snapshot) view(node int, pods []*manifest, revision int64) int {
	row := s.reserve(abi.NodeRowSize)
	copy(s.bytes[row:], s.bytes[node:node+abi.NodeRowSize])
	s.i64(row+abi.NodeRowRevision, revision)
	s.putPodsOn(row, pods)
	return row
}

func (s *snapshot) putColumns(nodes []*manifest) {
	keys, texts := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		for key, text := range node.Metadata.Labels {
			keys[key], texts[text] = true, true
		}
	}
	values := s.table(abi.Root+abi.RootLabelValues, sortedKeys(texts))
	for key, entry := range s.table(abi.Root+abi.RootColumns, sortedKeys(keys)) {
		pageCount := len(nodes)/abi.ColumnPage + 1
		s.i64(entry+abi.EntryNumber, int64(pageCount))
		pages, cells := s.link(entry+abi.EntryLink, 4*pageCount), s.reserve(4*abi.ColumnPage*pageCount)
		for page := range pageCount {
			s.u32(pages+4*page, cells+4*abi.ColumnPage*page)
		}
		for index, node := range nodes {
			if text, found := node.Metadata.Labels[key]; found {
				s.u32(cells+4*index, values[text])
			}
		}
	}
}

func (s *snapshot) putImages(nodes []*manifest) {
	holders, sizes := map[string][]int{}, map[string]int64{}
	// Backwards, so that the first node's size stands.
	for _, node := range slices.Backward(nodes) {
		for _, image := range node.Status.Images {
			for _, name := range image.Names {
				holders[name], sizes[name] = append(holders[name], s.nodes[node.Metadata.Name]), image.SizeBytes
			}
		}
	}
	held := map[int][]int{}
	for name, entry := range s.index(abi.Root+abi.RootImages, holders) {
		s.i64(entry+abi.EntryNumber, sizes[name])
		for _, node := range holders[name] {
			held[node] = append(held[node], entry)
		}
	}
	for node, images := range held {
		s.list(node+abi.NodeRowImages, images)
	}
}

func sameLabelPodsKey(pod *manifest) string {
	return recordKey(abi.SameLabelPodsKeySize, func(key *archive, at int) {
		key.str(at+abi.SameLabelPodsKeyNamespace, pod.Metadata.Namespace)
		key.labels(at+abi.SameLabelPodsKeyLabels, pod.Metadata.Labels)
		key.flag(at+abi.SameLabelPodsKeyTerminating, pod.Metadata.DeletionTimestamp != nil)
	})
}

// putPlaced indexes the affinity terms and the claims of the pods that are on nodes.
func (s *snapshot) putPlaced(pods []*manifest) {
	nodesByTerm, podsByClaim := map[string][]int{}, map[string][]int{}
	for _, pod := range pods {
		node, hasNode := s.nodes[pod.Spec.NodeName]
		if !hasNode || !pod.podState().IsPlaced() {
			continue
		}
		for _, term := range podTerms(pod) {
			key := recordKey(abi.AffinityTermSize, func(key *archive, at int) { key.podTerm(at, term) })
			nodesByTerm[key] = append(nodesByTerm[key], node)
		}
		for _, claim := range claims(pod) {
			key := pod.Metadata.Namespace + "\x00" + claim.name
			podsByClaim[key] = append(podsByClaim[key], s.pods[pod.nameKey()])
		}
	}
	// Every search reads the terms that are filed under the empty key.
	terms := slices.Collect(maps.Values(s.index(abi.Root+abi.RootTerms, nodesByTerm)))
	s.index(abi.Root+abi.RootTermsByLabel, map[string][]int{"": terms})
	s.index(abi.Root+abi.RootPodsByClaim, podsByClaim)
}

func (s *snapshot) putGroups(pods []*manifest) {
	placements, members := map[string][]int{}, map[string][]int{}
	labels := map[string]map[string]string{}
	for _, pod := range pods {
		if pod.podState() == berth.StateFinished {
			continue
		}
		key := sameLabelPodsKey(pod)
		members[key], labels[key] = append(members[key], s.pods[pod.nameKey()]), pod.Metadata.Labels
		if node, isPlaced := s.nodes[pod.Spec.NodeName]; isPlaced {
			placements[key] = append(placements[key], node)
		}
	}
	byLabel := map[string][]int{}
	for key, entry := range s.table(abi.Root+abi.RootSameLabelPods, sortedKeys(members)) {
		s.list(entry+abi.EntryList, placements[key])
		s.list(entry+abi.EntryLink, members[key])
		for label, value := range labels[key] {
			byLabel[label+"\x00"+value] = append(byLabel[label+"\x00"+value], entry)
		}
	}
	s.index(abi.Root+abi.RootSameLabelPodsByLabel, byLabel)
}

func (s *snapshot) putKinds(h *Harness) {
	for kind, entry := range s.table(abi.Root+abi.RootKinds, sortedKeys(h.objects)) {
		objects, kindMaps := h.objects[kind], s.link(entry+abi.EntryLink, abi.KindMapsSize)
		names := slices.DeleteFunc(sortedKeys(objects), func(name string) bool { return !h.reads(objects[name]) })
		byNamespace := map[string][]int{}
		for name, entry := range s.table(kindMaps+abi.KindMapsObjects, names) {
			object := objects[name]
			s.i64(entry+abi.EntryNumber, object.revision)
			s.document(s.link(entry+abi.EntryLink, abi.DocumentSize), object.document)
			byNamespace[object.Metadata.Namespace] = append(byNamespace[object.Metadata.Namespace], entry)
		}
		s.index(kindMaps+abi.KindMapsNamespaces, byNamespace)
	}
}

func (s *snapshot) putStore(store map[string]string) {
	handle := s.reserve(4)
	for key, entry := range s.table(handle, sortedKeys(store)) {
		vec(&s.archive, s.link(entry+abi.EntryLink, abi.VecSize), 1, []byte(store[key]), s.u8)
	}
	s.store = int(abi.U32(s.bytes[handle:], 0))
}
