package berthtest

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// The limits of a plugin's store.
const (
	maxStoreBytes = 16 << 20
	maxStoreValue = 64 << 10
)

var oneWord = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)

// podCycle is what the host remembers between the hooks of one cycle.
type podCycle struct {
	harness *Harness
	id      uint64
	pod     *manifest
	notes   abi.Records
	// The pod gets these when it is bound.
	labels, annotations map[string]string
	keptBytes, events   int
	skipsFilter         bool
	nominatedNode       string
}

// request is a record that the host would act on.
type request struct {
	// pod is the pod in whose cycle the plugin made the request.
	pod *manifest
	tag uint32
	// words are the record's name and its fields.
	words []string
}

func beginCycle(h *Harness, pod *manifest) *podCycle {
	h.cycles++
	return &podCycle{harness: h, id: h.cycles, pod: pod, labels: map[string]string{}, annotations: map[string]string{}}
}

func (c *podCycle) end() { c.ask(question{hook: abi.HookRelease}) }

// ask calls one hook, and acts on the reply. The answer is an Error if the host would refuse the reply.
func (c *podCycle) ask(q question) answer {
	q.cycle, q.sourceCycle, q.pod = c.id, c.id, c.pod
	if q.isDryRun() {
		q.cycle = q.dryRun
	}
	q.input = slices.Concat(c.notes, q.input)
	reply := c.harness.call(q)
	if err := c.judge(q, reply); err != nil {
		return answer{reply, berth.AsStatus(err)}
	}
	return answer{reply, reply.statusOf(reply.Status)}
}

// askOnNode calls one of the hooks from Reserve on.
func (c *podCycle) askOnNode(hook uint32) answer {
	q := question{hook: hook}
	q.input.Put(abi.TagNodeName, c.pod.Spec.NodeName)
	return c.ask(q)
}

// judge acts on the reply's records in order, and then checks its status.
func (c *podCycle) judge(q question, reply reply) error {
	if err := reply.checkSize(); err != nil {
		return err
	}
	for tag, fields := range reply.Output.All() {
		if tag == abi.TagLog || !q.isDryRun() && honours(q.hook, tag) {
			if err := c.honour(tag, fields); err != nil {
				return err
			}
		}
	}
	return reply.checkStatus()
}

// honours reports whether a record counts in a hook's reply.
func honours(hook, tag uint32) bool {
	lists := func(spec abi.HookSpec) bool { return slices.Contains(spec.Records, tag) }
	return lists(abi.Hooks[hook]) || !slices.ContainsFunc(abi.Hooks[:], lists)
}

func (c *podCycle) honour(tag uint32, fields abi.Fields) (err error) {
	h, key, value := c.harness, string(fields[0]), string(fields[1])
	switch tag {
	case abi.TagStoreSet:
		return setStored(h.Store, key, value)
	case abi.TagStoreRemove:
		delete(h.Store, key)
		return nil
	case abi.TagNote, abi.TagLabel, abi.TagAnnotation:
		err = c.keep(tag, key, value)
	case abi.TagEvent:
		if c.events++; c.events > abi.MaxEvents {
			return nil
		}
	case abi.TagConditionReason:
		if !oneWord.MatchString(key) {
			err = errors.New("its reason for the condition is not one word of letters and digits")
		}
	case abi.TagNominate:
		// An empty name withdraws the pod's nomination.
		if c.nominatedNode = key; key != "" && !slices.Contains(h.nodeNames(), key) {
			err = errors.New("it nominated a node that does not exist")
		}
	case abi.TagEvict:
		victim := withUID(h.podsOn(c.nominatedNode), key)
		if victim == nil || !c.pod.mayPreempt() || !c.mayEvict(victim) {
			err = errors.New("it chose a victim that this pod may not preempt on that node")
		}
	case abi.TagLog, abi.TagNodeName, abi.TagAllow, abi.TagReject, abi.TagActivate, abi.TagRetryAfter:
	default:
		// The record is part of the hook's answer, and no request.
		return nil
	}
	if err == nil {
		c.record(tag, fields)
	}
	return err
}

func (c *podCycle) record(tag uint32, fields abi.Fields) {
	words := []string{abi.TagNames[tag]}
	for _, field := range fields {
		if field != nil {
			words = append(words, string(field))
		}
	}
	c.harness.Requests = append(c.harness.Requests, words)
	c.harness.log = append(c.harness.log, request{c.pod, tag, words})
}

func (c *podCycle) keep(tag uint32, key, value string) error {
	c.keptBytes += len(key) + len(value) + len(c.harness.Name) + abi.RecordOverhead
	if c.keptBytes > abi.MaxKeptBytes {
		return errors.New("a cycle's notes, labels and annotations are limited to 256 KiB")
	}
	switch tag {
	case abi.TagNote:
		c.notes.Put(abi.TagNote, key, value, c.harness.Name)
	case abi.TagLabel:
		c.labels[key] = value
	case abi.TagAnnotation:
		c.annotations[key] = value
	}
	return nil
}

func setStored(store map[string]string, key, value string) error {
	total := len(key) + len(value)
	for otherKey, otherValue := range store {
		if otherKey != key {
			total += len(otherKey) + len(otherValue)
		}
	}
	if len(key)+len(value) > maxStoreValue || total > maxStoreBytes {
		return errors.New("its store is limited to 16 MiB, and each key and value to 64 KiB")
	}
	store[key] = value
	return nil
}

func (c *podCycle) mayEvict(victim *manifest) bool {
	priority := victim.Spec.Priority
	return priority < c.pod.Spec.Priority || c.harness.evictsAnyPriority() && priority < abi.SystemCriticalPriority
}

func (c *podCycle) assume(node string) {
	c.pod.Spec.NodeName, c.pod.placedAt = node, c.harness.Now
	c.setState(berth.StateAssumed)
}

func (c *podCycle) forget() {
	c.pod.Spec.NodeName = ""
	c.setState(berth.StatePending)
}

// bind leaves the pod as its binding does.
func (c *podCycle) bind() {
	metadata := &c.pod.Metadata
	metadata.Labels = merged(metadata.Labels, c.labels)
	metadata.Annotations = merged(metadata.Annotations, c.annotations)
	c.setState(berth.StateBound)
}

func (c *podCycle) setState(state berth.PodState) {
	c.pod.state = state
	c.harness.revision++
}

func merged(own, added map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, own)
	maps.Copy(all, added)
	return all
}
