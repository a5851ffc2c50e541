package berth

import (
	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Container is a container of a pod.
type Container struct{ at mem.Ptr }

// Name is the container's name.
func (c Container) Name() string { return c.at.Str(abi.ContainerName) }

// Image is the image, as written in the pod.
func (c Container) Image() string { return c.at.Str(abi.ContainerImage) }

// Kind says when the container runs.
func (c Container) Kind() ContainerKind { return ContainerKind(c.at.U8(abi.ContainerKind)) }

// Requests are the container's requests.
func (c Container) Requests() Amounts { return Amounts{c.at.Add(abi.ContainerRequests)} }

// Limits are the container's limits.
func (c Container) Limits() Amounts { return Amounts{c.at.Add(abi.ContainerLimits)} }

// HostPort is a port that a pod holds on its node.
type HostPort struct{ at mem.Ptr }

// IP is the address, 0.0.0.0 unless the pod names one.
func (h HostPort) IP() string { return h.at.Str(abi.HostPortIp) }

// Protocol is TCP, UDP or SCTP.
func (h HostPort) Protocol() string { return h.at.Str(abi.HostPortProtocol) }

// Port is the port on the host.
func (h HostPort) Port() int32 { return h.at.I32(abi.HostPortPort) }

// Claim is a PersistentVolumeClaim that a pod mounts.
type Claim struct{ at mem.Ptr }

// Name is the claim's name, in the pod's namespace.
func (c Claim) Name() string { return c.at.Str(abi.ClaimName) }

// IsEphemeral reports whether the claim stands for a generic ephemeral volume.
func (c Claim) IsEphemeral() bool { return c.at.Bool(abi.ClaimIsEphemeral) }

// Disk is a disk that a pod names through an in-tree volume source.
type Disk struct{ at mem.Ptr }

// Source is the volume source's field name, such as gcePersistentDisk.
func (d Disk) Source() string { return d.at.Str(abi.DiskSource) }

// ID identifies the disk within its source.
func (d Disk) ID() string { return d.at.Str(abi.DiskId) }

// IsReadOnly reports whether the disk is mounted read-only.
func (d Disk) IsReadOnly() bool { return d.at.Bool(abi.DiskIsReadOnly) }

// ResourceClaim is an entry of a pod's spec.resourceClaims.
type ResourceClaim struct{ at mem.Ptr }

// Name is the claim's name within the pod.
func (r ResourceClaim) Name() string { return r.at.Str(abi.ResourceClaimName) }

// ClaimName names the ResourceClaim, and is "" until that has been made from its template.
func (r ResourceClaim) ClaimName() string { return r.at.Str(abi.ResourceClaimClaimName) }

// IsGenerated reports whether the claim is made from a template.
func (r ResourceClaim) IsGenerated() bool { return r.at.Bool(abi.ResourceClaimIsGenerated) }

// Owner is a pod's controller.
type Owner struct{ at mem.Ptr }

// APIVersion is the controller's apiVersion.
func (o Owner) APIVersion() string { return o.at.Str(abi.OwnerApiVersion) }

// Kind is the controller's kind.
func (o Owner) Kind() string { return o.at.Str(abi.OwnerKind) }

// Name is the controller's name.
func (o Owner) Name() string { return o.at.Str(abi.OwnerName) }

// UID is the controller's UID.
func (o Owner) UID() string { return o.at.Str(abi.OwnerUid) }
