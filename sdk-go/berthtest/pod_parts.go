package berthtest

import (
	"cmp"
	"slices"

	"berth.dev/sdk/internal/abi"
)

// This file reads and writes a pod's host ports, volumes, resource claims and QOS class.

type port struct {
	HostIP, Protocol        string
	HostPort, ContainerPort int
}

// volumeSource has the field that names the volume in each kind of source.
type volumeSource struct {
	ClaimName, PDName, VolumeID, DiskURI, VolumePath, IQN, Image, Pool string
	Monitors                                                           []string
	ReadOnly                                                           bool
}

type volume struct {
	Name                                                       string
	PersistentVolumeClaim, Ephemeral                           *volumeSource
	GCEPersistentDisk, AWSElasticBlockStore, AzureDisk, Cinder *volumeSource
	PortworxVolume, VsphereVolume, ISCSI, RBD                  *volumeSource
	Image                                                      struct{ Reference string }
}

type claim struct {
	name        string
	isEphemeral bool
}

type disk struct {
	source, id string
	isReadOnly bool
}

// claimName is an entry of spec.resourceClaims or of status.resourceClaimStatuses.
type claimName struct{ Name, ResourceClaimName string }

type resourceClaim struct {
	claimName
	isGenerated bool
}

var qosClasses = map[string]uint8{
	"BestEffort": abi.QosBestEffort, "Burstable": abi.QosBurstable, "Guaranteed": abi.QosGuaranteed,
}

func hostPorts(pod *manifest) (ports []port) {
	hasEnded := func(it container) bool { return it.RestartPolicy != "Always" }
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), hasEnded)
	for _, running := range slices.Concat(sidecars, pod.Spec.Containers) {
		for _, it := range running.Ports {
			if pod.Spec.HostNetwork {
				it.HostPort = cmp.Or(it.HostPort, it.ContainerPort)
			}
			if it.HostPort > 0 {
				ports = append(ports, it)
			}
		}
	}
	return ports
}

func claims(pod *manifest) (claims []claim) {
	for _, it := range pod.Spec.Volumes {
		if it.PersistentVolumeClaim != nil {
			claims = append(claims, claim{name: it.PersistentVolumeClaim.ClaimName})
		}
		if it.Ephemeral != nil {
			claims = append(claims, claim{pod.Metadata.Name + "-" + it.Name, true})
		}
	}
	return claims
}

func volumeImages(pod *manifest) (images []string) {
	for _, it := range pod.Spec.Volumes {
		if it.Image.Reference != "" {
			images = append(images, it.Image.Reference)
		}
	}
	return images
}

func disks(pod *manifest) (disks []disk) {
	for _, it := range pod.Spec.Volumes {
		sources := map[string]*volumeSource{
			"gcePersistentDisk": it.GCEPersistentDisk, "awsElasticBlockStore": it.AWSElasticBlockStore,
			"azureDisk": it.AzureDisk, "cinder": it.Cinder, "portworxVolume": it.PortworxVolume,
			"vsphereVolume": it.VsphereVolume, "iscsi": it.ISCSI, "rbd": it.RBD,
		}
		for _, field := range sortedKeys(sources) {
			for _, id := range sources[field].diskIDs() {
				disks = append(disks, disk{field, id, sources[field].ReadOnly})
			}
		}
	}
	return disks
}

// diskIDs gives one ID, or for an RBD image one per monitor.
func (s *volumeSource) diskIDs() (ids []string) {
	if s == nil {
		return nil
	}
	id := cmp.Or(s.PDName, s.VolumeID, s.DiskURI, s.VolumePath, s.IQN, s.Image)
	if s.Monitors == nil {
		return []string{id}
	}
	for _, monitor := range s.Monitors {
		ids = append(ids, monitor+"/"+cmp.Or(s.Pool, "rbd")+"/"+id)
	}
	return ids
}

func resourceClaims(pod *manifest) (all []resourceClaim) {
	for _, it := range pod.Spec.ResourceClaims {
		own, made := resourceClaim{it, it.ResourceClaimName == ""}, pod.Status.ResourceClaimStatuses
		if i := slices.IndexFunc(made, func(other claimName) bool { return other.Name == it.Name }); own.isGenerated && i >= 0 {
			// With no name there, the controller has said that the template needs no claim.
			if own.claimName = made[i]; own.ResourceClaimName == "" {
				continue
			}
		}
		all = append(all, own)
	}
	return all
}

func qos(pod *manifest) uint8 {
	if class, isStated := qosClasses[pod.Status.QOSClass]; isStated {
		return class
	}
	isBestEffort, isGuaranteed := true, true
	for _, it := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []string{"cpu", "memory"} {
			request, limit := it.requests(nil)[name], it.Resources.Limits[name]
			isBestEffort = isBestEffort && request == 0 && limit == 0
			isGuaranteed = isGuaranteed && limit != 0 && request == limit
		}
	}
	switch {
	case isBestEffort:
		return abi.QosBestEffort
	case isGuaranteed:
		return abi.QosGuaranteed
	}
	return abi.QosBurstable
}

// podParts writes into the PodDetail at a place.
func (a *archive) podParts(at int, pod *manifest) {
	a.u8(at+abi.PodDetailQos, qos(pod))
	vec(a, at+abi.PodDetailHostPorts, abi.HostPortSize, hostPorts(pod), func(at int, it port) {
		a.str(at+abi.HostPortIp, cmp.Or(it.HostIP, "0.0.0.0"))
		a.str(at+abi.HostPortProtocol, cmp.Or(it.Protocol, "TCP"))
		a.u32(at+abi.HostPortPort, it.HostPort)
	})
	vec(a, at+abi.PodDetailClaims, abi.ClaimSize, claims(pod), func(at int, it claim) {
		a.str(at+abi.ClaimName, it.name)
		a.flag(at+abi.ClaimIsEphemeral, it.isEphemeral)
	})
	vec(a, at+abi.PodDetailDisks, abi.DiskSize, disks(pod), func(at int, it disk) {
		a.str(at+abi.DiskSource, it.source)
		a.str(at+abi.DiskId, it.id)
		a.flag(at+abi.DiskIsReadOnly, it.isReadOnly)
	})
	a.flag(at+abi.PodDetailResourceClaims, len(pod.Spec.ResourceClaims) > 0)
	vec(a, at+abi.PodDetailClaimReferences, abi.ResourceClaimSize, resourceClaims(pod), func(at int, it resourceClaim) {
		a.str(at+abi.ResourceClaimName, it.Name)
		a.str(at+abi.ResourceClaimClaimName, it.ResourceClaimName)
		a.flag(at+abi.ResourceClaimIsGenerated, it.isGenerated)
	})
}
