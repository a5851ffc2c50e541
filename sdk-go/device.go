package berth

import (
	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Device is a device of Dynamic Resource Allocation, such as a GPU, and what is left of it.
type Device struct{ at mem.Ptr }

// Driver is the driver that publishes it.
func (d Device) Driver() string { return d.at.Str(abi.DeviceDriver) }

// Pool is the device's pool.
func (d Device) Pool() string { return d.at.Str(abi.DevicePool) }

// Name is the device's name in the pool.
func (d Device) Name() string { return d.at.Str(abi.DeviceName) }

// Index is a small number, unique among devices. It may change whenever the device's pool does.
func (d Device) Index() int { return int(d.at.U32(abi.DeviceIndex)) }

// Attributes is a mapping of its attributes, named as in its ResourceSlice. A version is a string.
func (d Device) Attributes() Value { return Value{d.at.Add(abi.DeviceAttributes)} }

// Capacities are the device's capacities, sorted by name.
func (d Device) Capacities() List[Capacity] {
	return vecAt[Capacity](d.at.Add(abi.DeviceCapacities), abi.CapacitySize)
}

// IsShareable reports whether several claims can each have a part of its capacities.
func (d Device) IsShareable() bool { return d.at.Bool(abi.DeviceIsShareable) }

// IsAllocated reports whether any claim has the device, or a part of it.
func (d Device) IsAllocated() bool { return d.at.Bool(abi.DeviceIsAllocated) }

// IsAvailable reports whether a further claim could have it, or a part that is left.
func (d Device) IsAvailable() bool { return d.at.Bool(abi.DeviceIsAvailable) }

// IsTainted reports whether only a request that tolerates its taints can have it.
func (d Device) IsTainted() bool { return d.at.Bool(abi.DeviceIsTainted) }

// IsInClass reports whether the DeviceClass of this name selects it.
func (d Device) IsInClass(class string) bool {
	for name := range stringsAt(d.at.Add(abi.DeviceClasses)) {
		if name == class {
			return true
		}
	}
	return false
}

// Capacity is one capacity of a device, such as its memory.
type Capacity struct{ at mem.Ptr }

// Name is the capacity's name, as in the ResourceSlice.
func (c Capacity) Name() string { return c.at.Str(abi.CapacityName) }

// Total is how much the device has.
func (c Capacity) Total() Quantity { return Quantity(c.at.I64(abi.CapacityTotal)) }

// Left is how much a further claim could have.
func (c Capacity) Left() Quantity { return Quantity(c.at.I64(abi.CapacityLeft)) }
