package berth

import (
	"encoding/binary"
	"strings"

	"berth.dev/sdk/internal/abi"
)

// DeviceRequest is one of the pod's requests for devices that have yet to be allocated, or one alternative of
// it. Unlike a view it is a copy, and may be kept in the cycle's state.
type DeviceRequest struct {
	// Claim is the name of its ResourceClaim.
	Claim string
	// Name is the request's name in the claim. An alternative is named request/alternative.
	Name string
	// Class is the name of its DeviceClass.
	Class string
	// ExtendedResource is the container's resource that it stands for, if any.
	ExtendedResource string
	// Count is how many devices it needs, or 0 for all that it accepts.
	Count int
	// Capacities is what it asks of each device, by the capacity's name.
	Capacities map[string]Quantity

	accepted string
}

// Accepts reports whether the request's class, selectors and tolerations allow the device, in use or not.
func (r DeviceRequest) Accepts(device Device) bool {
	index := device.Index()
	return index/8 < len(r.accepted) && r.accepted[index/8]>>(index%8)&1 == 1
}

// DeviceRequests gives the pod's requests in order, from PreFilter on. It allocates, so call it once a cycle.
func (c *Cycle) DeviceRequests() []DeviceRequest {
	var requests []DeviceRequest
	for fields := range c.call.Input.Tagged(abi.TagDeviceRequest) {
		requests = append(requests, decodeDeviceRequest(fields))
	}
	return requests
}

func decodeDeviceRequest(fields abi.Fields) DeviceRequest {
	var names [4]string
	copy(names[:], strings.Split(string(fields[0]), "\x00"))
	request := DeviceRequest{
		Claim: names[0], Name: names[1], Class: names[2], ExtendedResource: names[3],
		Count:      int(abi.U32(fields[1], 0)),
		Capacities: map[string]Quantity{},
		accepted:   string(fields[2]),
	}
	// Each capacity is an amount of 8 bytes, a length of 4, and the name.
	for rest := fields[1][4:]; len(rest) > 0; {
		end := 12 + abi.U32(rest, 2)
		request.Capacities[string(rest[12:end])] = Quantity(binary.LittleEndian.Uint64(rest))
		rest = rest[end:]
	}
	return request
}

func chooseDevices(plugin ChooseDevicesPlugin, c *Cycle, node Node) {
	byIndex := map[uint32]Device{}
	for device := range node.Devices() {
		byIndex[uint32(device.Index())] = device
	}
	byName := map[[2]string]DeviceRequest{}
	for _, request := range c.DeviceRequests() {
		byName[[2]string{request.Claim, request.Name}] = request
	}
	for offer := range c.call.Input.Tagged(abi.TagDevices) {
		request, known := byName[[2]string{string(offer[0]), string(offer[1])}]
		if !known {
			continue
		}
		var devices []Device
		for i := range len(offer[2]) / 4 {
			if device, found := byIndex[abi.U32(offer[2], i)]; found {
				devices = append(devices, device)
			}
		}
		var chosen []byte
		for _, device := range plugin.ChooseDevices(c, c.pod, node, request, devices) {
			chosen = abi.AppendU32(chosen, uint32(device.Index()))
		}
		c.call.Output.Put(abi.TagDevices, request.Claim, request.Name, string(chosen))
	}
}
