// Package mem reads the host's memory in place. It holds all of the SDK's use of unsafe.
//
// Nothing is bounds-checked: the host promises that every handle and offset in the snapshot is valid, and
// that nothing changes during a call. The garbage collector ignores these pointers, as they lie outside its heap.
package mem

import "unsafe"

// Ptr is a place in the snapshot or the frame.
type Ptr struct{ p unsafe.Pointer }

// Address is the place at an address of the module's memory.
func Address(address uint32) Ptr { return Ptr{unsafe.Add(nil, address)} }

// Start is the first byte of a buffer that stands in for the host's memory.
func Start(buffer []byte) Ptr { return Ptr{unsafe.Pointer(unsafe.SliceData(buffer))} }

func (p Ptr) Add(offset int) Ptr    { return Ptr{unsafe.Add(p.p, offset)} }
func (p Ptr) Since(start Ptr) int   { return int(uintptr(p.p) - uintptr(start.p)) }
func (p Ptr) U8(offset int) uint8   { return *(*uint8)(unsafe.Add(p.p, offset)) }
func (p Ptr) Bool(offset int) bool  { return *(*bool)(unsafe.Add(p.p, offset)) }
func (p Ptr) U32(offset int) uint32 { return *(*uint32)(unsafe.Add(p.p, offset)) }
func (p Ptr) I32(offset int) int32  { return *(*int32)(unsafe.Add(p.p, offset)) }
func (p Ptr) I64(offset int) int64  { return *(*int64)(unsafe.Add(p.p, offset)) }

// Bytes is the n bytes here, not copied.
func (p Ptr) Bytes(n int) []byte { return unsafe.Slice((*byte)(p.p), n) }

// Int32s is the n numbers here, not copied.
func (p Ptr) Int32s(n int) []int32 { return unsafe.Slice((*int32)(p.p), n) }

// Text is the n bytes here, not copied.
func (p Ptr) Text(n int) string {
	// unsafe.String checks for overflow, which would cost a Filter more than reading a label does.
	header := struct {
		data unsafe.Pointer
		len  int
	}{p.p, n}
	return *(*string)(unsafe.Pointer(&header))
}

// Str is the archived string at an offset. A short one is stored in place, padded with 0xff.
func (p Ptr) Str(offset int) string {
	p = p.Add(offset)
	if word := p.U32(0); word&0xc0 == 0x80 {
		return p.Add(int(p.I32(4))).Text(int(word&0x3f | word>>8<<6))
	}
	n := 0
	for n < 8 && p.U8(n) != 0xff {
		n++
	}
	return p.Text(n)
}

// Identical reports whether two strings are the same bytes in memory. Unlike ==, it makes no call.
func Identical(a, b string) bool {
	return unsafe.StringData(a) == unsafe.StringData(b) && len(a) == len(b)
}
