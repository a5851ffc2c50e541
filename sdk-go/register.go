package berth

import "berth.dev/sdk/internal/abi"

// Needs is what a plugin asks of Berth beyond its hooks. The zero value suits most plugins.
type Needs struct {
	// Reads lists the kinds that the plugin reads. A change to any such object retries the pods that it rejected.
	Reads []Kind
	// OptionalReads lists kinds that the plugin can do without. A kind that Berth may not read looks empty.
	OptionalReads []Kind
	// Writes lists the custom resources, among those that it reads, whose status a [ReportPlugin] sets.
	Writes []Kind
	// RetryOn lists the changes that retry the pods which the plugin rejected. By default, all changes do.
	RetryOn []Change
	// Devices says that the plugin calls [Node.Devices] or [DeviceRequest.Accepts]. ChooseDevices implies it.
	Devices bool
	// EvictAnyPriority lets the plugin choose victims of any priority. The plugin then loads only with that grant.
	EvictAnyPriority bool
	// NoPodDocument says that the plugin never calls [Pod.Document] on the cycle's pod, which saves preparing it.
	NoPodDocument bool
}

// Change is a change to nodes or pods that can make a rejected pod worth another attempt.
// docs/internals/abi.md defines each.
type Change string

const (
	OnNodeAdded       Change = "NODE_ADDED"
	OnNodeDeleted     Change = "NODE_DELETED"
	OnNodeAllocatable Change = "NODE_ALLOCATABLE"
	OnNodeLabels      Change = "NODE_LABELS"
	OnNodeTaints      Change = "NODE_TAINTS"
	OnNodeAnnotations Change = "NODE_ANNOTATIONS"
	OnNodeStatus      Change = "NODE_STATUS"
	OnPodPending      Change = "POD_PENDING"
	OnPodPlaced       Change = "POD_PLACED"
	OnPodChanged      Change = "POD_CHANGED"
	OnPodRemoved      Change = "POD_REMOVED"
)

// Register makes a plugin the module's one plugin. Call it from init, as main does not run in a module.
//
// The factory gets guestConfig, decoded as JSON into Config; an unknown field is refused. A Config of type string
// gets the text as it is, and struct{} takes no config. An error from the factory refuses the config.
//
// Plugin must be a concrete type, whose methods are its hooks. Several instances may serve one plugin, and any may
// be replaced, so its fields are at most a cache. What must outlive a cycle goes in the [Store].
func Register[Config, Plugin any](factory func(Config) (Plugin, error), needs Needs) {
	configure := func(text []byte) (any, error) {
		var config Config
		if err := decodeConfig(text, &config); err != nil {
			return nil, err
		}
		return factory(config)
	}
	var zero Plugin
	if _, chooses := any(zero).(ChooseDevicesPlugin); chooses {
		needs.Devices = true
	}
	abi.Registered = &abi.Plugin{
		Zero:  zero,
		Needs: needs.lines(),
		NewInstance: func() func(*abi.Call) {
			return (&instance{configure: configure, states: map[uint64]StateData{}}).serve
		},
	}
}

// lines gives the needs as lines of the module's declaration.
func (n Needs) lines() []string {
	var lines []string
	for _, change := range n.RetryOn {
		lines = append(lines, "event "+string(change))
	}
	for _, kind := range n.Reads {
		lines = append(lines, "read "+kind.APIVersion+" "+kind.Kind+" "+kind.Resource)
	}
	for _, kind := range n.OptionalReads {
		lines = append(lines, "may-read "+kind.APIVersion+" "+kind.Kind+" "+kind.Resource)
	}
	for _, kind := range n.Writes {
		lines = append(lines, "writes "+kind.APIVersion+" "+kind.Kind+" "+kind.Resource)
	}
	if n.Devices {
		lines = append(lines, "with devices")
	}
	if n.EvictAnyPriority {
		lines = append(lines, "needs EvictAnyPriority")
	}
	if n.NoPodDocument {
		lines = append(lines, "without pod-document")
	}
	return lines
}
