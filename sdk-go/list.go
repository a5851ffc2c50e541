package berth

import (
	"iter"

	"berth.dev/sdk/internal/abi"
	"berth.dev/sdk/internal/mem"
)

// snapshot is where the cluster is mapped for this call. As a global, it keeps every view to one word.
var snapshot mem.Ptr

// follow gives the target of the handle at an offset. A null handle leads to zeros, which read as empty.
func follow(at mem.Ptr, offset int) mem.Ptr { return snapshot.Add(int(at.U32(offset))) }

// view is any type that reads one record in place.
type view interface{ ~struct{ at mem.Ptr } }

// List is a read-only sequence of views.
type List[T view] struct {
	first       mem.Ptr
	len, stride int32
	ofHandles   bool
}

// vecAt is the archived vec here, whose elements have this size.
func vecAt[T view](at mem.Ptr, size int32) List[T] {
	return List[T]{first: at.Add(int(at.I32(0))), len: at.I32(4), stride: size}
}

// listAt is the ABI's List to which the handle at an offset leads.
func listAt[T view](at mem.Ptr, offset int) List[T] {
	list := follow(at, offset)
	return List[T]{follow(list, abi.ListItems), list.I32(abi.ListLen), abi.ItemSize, true}
}

// Len is the number of elements.
func (l List[T]) Len() int { return int(l.len) }

// At is the element at a position. It panics if there is none.
func (l List[T]) At(i int) T {
	if uint(i) >= uint(l.len) {
		panic("berth: index out of range")
	}
	return T{l.place(i)}
}

func (l List[T]) place(i int) mem.Ptr {
	at := l.first.Add(i * int(l.stride))
	if l.ofHandles {
		return follow(at, 0)
	}
	return at
}

// All yields the elements in order.
func (l List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range int(l.len) {
			if !yield(T{l.place(i)}) {
				return
			}
		}
	}
}

// record is a view with no methods.
type record struct{ at mem.Ptr }

// stringsAt yields the archived vec of strings here.
func stringsAt(at mem.Ptr) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text := range vecAt[record](at, abi.StrSize).All() {
			if !yield(text.at.Str(0)) {
				return
			}
		}
	}
}

// placementsOf yields the nodes in an entry's list, each with the number of times that it occurs.
func placementsOf(entry mem.Ptr) iter.Seq2[Node, int] {
	return func(yield func(Node, int) bool) {
		nodes := listAt[Node](entry, abi.EntryList)
		for i := range nodes.Len() {
			if !yield(nodes.At(i), int(nodes.first.U32(i*abi.ItemSize+abi.ItemCount))) {
				return
			}
		}
	}
}
