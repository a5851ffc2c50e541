package main

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	berth "berth.dev/sdk"
)

// words gives its arguments with a space between them.
func words(parts ...any) string { return strings.TrimSuffix(fmt.Sprintln(parts...), "\n") }

// The order of most lists is not promised.
func sorted(items []string) string {
	slices.Sort(items)
	return "[" + strings.Join(items, ",") + "]"
}

func list[T any](items iter.Seq[T], describe func(T) string) string {
	var texts []string
	for item := range items {
		texts = append(texts, describe(item))
	}
	return sorted(texts)
}

func pairs[K, V any](items iter.Seq2[K, V], describe func(K, V) string) string {
	var texts []string
	for key, value := range items {
		texts = append(texts, describe(key, value))
	}
	return sorted(texts)
}

func must[T any](value T, found bool) T {
	if !found {
		panic("a value is missing")
	}
	return value
}

func isThere[T any](_ T, found bool) bool { return found }

func equals[V any](key string, value V) string { return fmt.Sprintf("%s=%v", key, value) }
func labels(it berth.Labels) string            { return pairs(it.All(), equals) }
func amounts(it berth.Amounts) string          { return pairs(it.All(), equals) }

func resources(it berth.Resources) string {
	return words(it.MilliCPU, it.Memory, it.EphemeralStorage, it.Pods, amounts(it.Scalars()))
}

func term(it berth.AffinityTerm) string {
	namespaces := sorted(slices.Collect(it.Namespaces()))
	return words(it.Kind(), it.TopologyKey(), it.Weight(), namespaces, isThere(it.NamespaceSelector()))
}

func podLines(pod berth.Pod, node berth.Node) []string {
	owner := must(pod.Owner())
	affinity := slices.AppendSeq(slices.Collect(must(pod.RequiredNodeAffinity()).All()), pod.PreferredNodeAffinity().All())
	requirement := func(it berth.Requirement) string {
		return words(it.Key(), it.Operator(), sorted(slices.Collect(it.Values())), it.Matches(node.Labels()))
	}
	return []string{
		words("pod", pod.Namespace(), pod.SchedulerName(), labels(pod.Labels()), labels(pod.Annotations())),
		words("standing", pod.Priority(), pod.MayPreempt(), pod.QOS(), pod.Phase(), pod.State()),
		words("times", pod.CreatedAt().UnixMilli(), pod.ActiveDeadline().Seconds()),
		words("owner", owner.APIVersion(), owner.Kind(), owner.Name(), owner.UID()),
		words("requests", resources(pod.Requests()), resources(pod.NonZeroRequests())),
		words("containers", list(pod.Containers().All(), func(it berth.Container) string {
			return words(it.Name(), it.Image(), it.Kind(), amounts(it.Requests()), amounts(it.Limits()))
		})),
		words("ports", list(pod.HostPorts().All(), func(it berth.HostPort) string {
			return words(it.IP(), it.Protocol(), it.Port())
		})),
		words("claims", list(pod.Claims().All(), func(it berth.Claim) string { return words(it.Name(), it.IsEphemeral()) })),
		words("disks", list(pod.Disks().All(), func(it berth.Disk) string {
			return words(it.Source(), it.ID(), it.IsReadOnly())
		})),
		words("selector", labels(pod.NodeSelector())),
		words("affinity", list(slices.Values(affinity), func(it berth.NodeSelectorTerm) string {
			return words(it.Weight(), list(it.MatchExpressions().All(), requirement))
		})),
		words("terms", list(pod.AffinityTerms().All(), term)),
		words("spread", list(pod.SpreadConstraints().All(), func(it berth.SpreadConstraint) string {
			selects := must(it.Selector()).Matches(pod.Labels())
			return words(it.TopologyKey(), it.MaxSkew(), it.MinDomains(), it.IsRequired(), it.HonorsTaints(), selects)
		})),
	}
}

func nodeLines(node berth.Node, pod berth.Pod) []string {
	taint := func(it berth.Taint) string { return words(it.Key(), it.Value(), it.Effect(), pod.Tolerates(it)) }
	image := func(it berth.Image) string { return words(it.Name(), it.Size(), it.IsOn(node), it.Nodes().Len()) }
	placed := func(it berth.Pod) string { return words(it.Name(), it.State(), must(it.Node()).Name()) }
	return []string{
		words("node", labels(node.Labels()), labels(node.Annotations()), node.Condition("Ready")),
		words("room", resources(node.Allocatable()), resources(node.Requested()), resources(node.NonZeroRequested())),
		words("taints", list(node.Taints().All(), taint), node.IsUnschedulable()),
		words("images", list(node.Images().All(), image)),
		words("pods", list(node.Pods().All(), placed)),
	}
}

func describeEverything(cycle *berth.Cycle, pod berth.Pod) []string {
	cluster := cycle.Cluster()
	node := must(cluster.Node("n1"))
	maps := cluster.Objects(configMaps)
	price := func(key string, value berth.Value) string {
		if quantity, ok := value.AsQuantity(); ok {
			return words(key, quantity.MilliValue())
		}
		return words(key, -1)
	}
	selecting := func(it berth.AffinityTerm, nodes iter.Seq2[berth.Node, int]) string {
		return words(term(it), pairs(nodes, func(node berth.Node, n int) string { return words(node.Name(), n) }))
	}
	group := func(it berth.SameLabelPods) string { return words(it.Namespace(), labels(it.Labels())) }
	object := func(it berth.Object) string { return words(it.Namespace(), it.Name()) }
	spec := pod.Document().Get("spec")
	return slices.Concat(podLines(pod, node), nodeLines(node, pod), []string{
		words("cluster", list(cluster.Nodes().All(), berth.Node.Name), isThere(cluster.Node("absent"))),
		words("groups", list(cluster.SameLabelPods(), group)),
		words("selecting", pairs(cluster.TermsSelecting(pod.Labels()), selecting)),
		words("objects", list(maps.All(), object), maps.InNamespace("x").Len()),
		words("prices", pairs(must(maps.Get("default", "prices")).Document().Get("data").Fields(), price)),
		words(
			"documents",
			must(spec.Path("containers.0.ports.0.hostPort").AsInt()),
			must(spec.Get("hostPID").AsBool()),
			spec.Path("containers.9.name").IsNull(),
			must(node.Document().Path("metadata.name").AsString()),
		),
	})
}

func describeChoice(request berth.DeviceRequest, device berth.Device) string {
	capacity := func(it berth.Capacity) string { return words(it.Name(), it.Total().Value(), it.Left().Value()) }
	asked := words(request.Claim, request.Name, request.Class, request.Count)
	model := must(device.Attributes().Get("model").AsString())
	flags := words(request.Accepts(device), device.IsInClass("gpu"), device.IsAllocated())
	return words(asked, device.Driver(), device.Pool(), device.Name(), model, list(device.Capacities().All(), capacity), flags)
}
