package wire

import "encoding/binary"

// AppendUint appends an unsigned varint.
func AppendUint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }

// AppendText appends a varint length and the bytes.
func AppendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(AppendUint(dst, uint64(len(text))), text...)
}

// AppendBool appends 1 or 0.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Fields reads what the Append functions wrote. After a fault each read gives
// zero, so a caller reads all it wants and then asks Err once.
type Fields struct {
	rest   []byte
	broken bool
}

// ReadFields starts reading at the front of b.
func ReadFields(b []byte) Fields { return Fields{rest: b} }

// Uint reads an unsigned varint.
func (f *Fields) Uint() uint64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 {
		n := f.rest[0]
		f.rest = f.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		*f = Fields{broken: true}
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

// Bool reads 1 or 0.
func (f *Fields) Bool() bool { return f.Uint() != 0 }

// Bytes reads a length and that many bytes, without copying them.
func (f *Fields) Bytes() []byte {
	size := f.Uint()
	if size > uint64(len(f.rest)) {
		*f = Fields{broken: true}
		return nil
	}
	b := f.rest[:size:size]
	f.rest = f.rest[size:]
	return b
}

// Text reads a length and that many bytes, as a copy.
func (f *Fields) Text() string { return string(f.Bytes()) }

// More reports whether anything is left to read.
func (f *Fields) More() bool { return len(f.rest) > 0 }

// Err reports whether any read ran past the end.
func (f *Fields) Err() error {
	if f.broken {
		return malformed("a field runs past the end of its frame or section")
	}
	return nil
}

// beginSized appends room for a one-byte length; endSized fills it in.
func beginSized(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) + 1 }

func endSized(dst []byte, start int) []byte {
	size := len(dst) - start
	if size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	var room [binary.MaxVarintLen64]byte
	length := room[:binary.PutUvarint(room[:], uint64(size))]
	dst = append(dst, length[1:]...)
	copy(dst[start+len(length)-1:], dst[start:start+size])
	copy(dst[start-1:], length)
	return dst
}
