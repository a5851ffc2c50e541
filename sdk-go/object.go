package berth

import (
	"iter"
	"strings"
	"time"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// Kind names a kind of object, such as {"apps/v1", "ReplicaSet", "replicasets"}.
type Kind struct{ APIVersion, Kind, Resource string }

// Reading these gives [Node.Document], and [Pod.Document] for every pod.
var (
	NodeKind = Kind{"v1", "Node", "nodes"}
	PodKind  = Kind{"v1", "Pod", "pods"}
)

// Objects are the objects of one kind.
type Objects struct{ at mem.Ptr }

func (o Objects) table(offset int) table { return table{follow(follow(o.at, abi.EntryLink), offset)} }

// Len is the number of objects.
func (o Objects) Len() int { return int(o.table(abi.KindMapsObjects).at.U32(abi.MapLen)) }

// Get is the object with this name. A cluster-scoped one has no namespace. A missing one has a null document.
func (o Objects) Get(namespace, name string) (Object, bool) {
	entry, found := o.table(abi.KindMapsObjects).find(pairKey(namespace, name))
	return Object{entry}, found
}

// All yields every object, in no particular order.
func (o Objects) All() iter.Seq[Object] { return entries[Object](o.table(abi.KindMapsObjects)) }

// InNamespace gives the objects of one namespace, in no particular order.
func (o Objects) InNamespace(namespace string) List[Object] {
	return filed[Object](o.table(abi.KindMapsNamespaces), namespace)
}

// PolledAt is when they were last listed, if Berth polls the kind. It is the zero time if Berth watches it.
func (o Objects) PolledAt() time.Time { return timeOrZero(o.at.I64(abi.EntryNumber)) }

// Object is an object of a kind that the plugin reads.
type Object struct{ at mem.Ptr }

// Namespace is the object's namespace, or "" if it is cluster-scoped.
func (o Object) Namespace() string {
	namespace, _, _ := strings.Cut(keyOf(o.at), "\x00")
	return namespace
}

// Name is the object's name.
func (o Object) Name() string {
	_, name, _ := strings.Cut(keyOf(o.at), "\x00")
	return name
}

// Revision is a number that no other version of any object has: a key for caching what you derive from it.
func (o Object) Revision() uint64 { return uint64(o.at.I64(abi.EntryNumber)) }

// Document is the whole object, less metadata.managedFields.
func (o Object) Document() Value { return Value{follow(o.at, abi.EntryLink)} }
