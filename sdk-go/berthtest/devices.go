package berthtest

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	berth "berth.dev/sdk"
	"berth.dev/sdk/internal/abi"
)

// Device is a device of one node, whose name is also that of its pool.
type Device struct {
	Name, Driver string
	Classes      []string
	// Attributes are strings, integers or booleans.
	Attributes map[string]any
	Capacities map[string]berth.Quantity
	// Allocated says that a claim has the whole device.
	Allocated bool
}

// SetDevices gives a node these devices, in place of any that it had.
func (h *Harness) SetDevices(node string, devices ...Device) {
	h.devices[node] = devices
	h.revision++
}

// SetDeviceRequests gives these requests to every pod from now on. Each accepts the devices of its class.
func (h *Harness) SetDeviceRequests(requests ...berth.DeviceRequest) { h.deviceRequests = requests }

// allDevices gives every device, in the order of their indexes, and the index of each node's first.
func (h *Harness) allDevices() (all []Device, first map[string]int) {
	first = map[string]int{}
	for _, node := range sortedKeys(h.devices) {
		first[node] = len(all)
		all = append(all, h.devices[node]...)
	}
	return all, first
}

func (a *archive) devices(row int, node string, devices []Device, index int) {
	entry := a.reserve(abi.EntrySize)
	a.list(row+abi.NodeRowDevices, []int{entry})
	vec(a, a.link(entry+abi.EntryLink, abi.VecSize), abi.DeviceSize, devices, func(at int, it Device) {
		var attributes any
		if text, err := json.Marshal(it.Attributes); err == nil && decode(text, &attributes) == nil {
			a.document(at+abi.DeviceAttributes, attributes)
		}
		a.str(at+abi.DeviceDriver, it.Driver)
		a.str(at+abi.DevicePool, node)
		a.str(at+abi.DeviceName, it.Name)
		vec(a, at+abi.DeviceClasses, abi.StrSize, it.Classes, a.str)
		vec(a, at+abi.DeviceCapacities, abi.CapacitySize, sortedKeys(it.Capacities), func(at int, name string) {
			a.str(at+abi.CapacityName, name)
			a.i64(at+abi.CapacityTotal, it.Capacities[name].MilliValue())
			if !it.Allocated {
				a.i64(at+abi.CapacityLeft, it.Capacities[name].MilliValue())
			}
		})
		a.u32(at+abi.DeviceIndex, index)
		a.flag(at+abi.DeviceIsAllocated, it.Allocated)
		a.flag(at+abi.DeviceIsAvailable, !it.Allocated)
		index++
	})
}

func (h *Harness) putDeviceRequests(input *abi.Records) {
	all, _ := h.allDevices()
	for _, it := range h.deviceRequests {
		asked := abi.AppendU32(nil, uint32(it.Count))
		for _, name := range sortedKeys(it.Capacities) {
			asked = binary.LittleEndian.AppendUint64(asked, uint64(it.Capacities[name]))
			asked = append(abi.AppendU32(asked, uint32(len(name))), name...)
		}
		accepted := make([]byte, len(all)/8+1)
		for index, device := range all {
			if slices.Contains(device.Classes, it.Class) {
				accepted[index/8] |= 1 << (index % 8)
			}
		}
		names := strings.Join([]string{it.Claim, it.Name, it.Class, it.ExtendedResource}, "\x00")
		input.Put(abi.TagDeviceRequest, names, string(asked), string(accepted))
	}
}

// chooseDevices offers each request the node's free devices of its class, and gives the names chosen for each.
func chooseDevices(c *podCycle, node string) (chosen [][]string, failure berth.Status) {
	h := c.harness
	if len(h.deviceRequests) == 0 {
		return nil, berth.Status{}
	}
	all, first := h.allDevices()
	var offers abi.Records
	for _, request := range h.deviceRequests {
		var offer []byte
		for i, device := range h.devices[node] {
			if !device.Allocated && slices.Contains(device.Classes, request.Class) {
				offer = abi.AppendU32(offer, uint32(first[node]+i))
			}
		}
		offers.Put(abi.TagDevices, request.Claim, request.Name, string(offer))
	}
	answer := c.ask(question{hook: abi.HookChooseDevices, nodes: []string{node}, input: offers})
	if stops(answer.status) {
		return nil, answer.status
	}
	offered := slices.Collect(offers.Tagged(abi.TagDevices))
	choices := offered
	if h.has(abi.HookChooseDevices) {
		choices = slices.Collect(answer.Output.Tagged(abi.TagDevices))
	}
	for i, choice := range choices {
		var names []string
		unchosen := indexes(offered[i][2])
		for _, index := range indexes(choice[2]) {
			position := slices.Index(unchosen, index)
			if position < 0 {
				return nil, berth.NewStatus(berth.Error, "it chose a device that request "+string(choice[1])+" cannot have")
			}
			names, unchosen = append(names, all[index].Name), slices.Delete(unchosen, position, position+1)
		}
		chosen = append(chosen, names)
	}
	return chosen, berth.Status{}
}

func indexes(field []byte) (all []uint32) {
	for i := range len(field) / 4 {
		all = append(all, abi.U32(field, i))
	}
	return all
}
