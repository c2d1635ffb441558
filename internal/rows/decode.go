package rows

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	utf8Mark     = "\xef\xbb\xbf"
	encodingMend = "save the file as UTF-8, or name its encoding, as in --encoding windows-1251"
)

// signature is a way that a file may begin.
type signature struct {
	prefix   string
	encoding encoding.Encoding // set for a byte-order mark
	binary   string            // set for what is not text
	mend     string
}

// A longer prefix stands before one that it starts with.
var signatures = []signature{
	{prefix: utf8Mark, encoding: unicode.UTF8},
	{prefix: "\xff\xfe\x00\x00", encoding: utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{prefix: "\x00\x00\xfe\xff", encoding: utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{prefix: "\xff\xfe", encoding: utf16LittleEndian},
	{prefix: "\xfe\xff", encoding: utf16BigEndian},
	{prefix: "PK\x03\x04", binary: "a spreadsheet or a zip archive", mend: "save the sheet as CSV, or unpack the archive"},
	{prefix: "\xd0\xcf\x11\xe0", binary: "an Excel workbook", mend: "save the sheet as CSV"},
	{prefix: "\x1f\x8b", binary: "compressed with gzip", mend: "pipe it through gunzip and read standard input"},
	{prefix: "\x28\xb5\x2f\xfd", binary: "compressed with zstd", mend: "pipe it through zstd -d and read standard input"},
	{prefix: "PAR1\x15", binary: "a Parquet file", mend: "export it as JSON Lines or CSV"},
	{prefix: "%PDF-", binary: "a PDF", mend: "export the rows as JSON Lines or CSV"},
}

var (
	utf16LittleEndian = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BigEndian    = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// decoder turns the input into UTF-8. It starts by reading a signature; lacking
// one, it passes ASCII through until the first other byte settles the encoding.
type decoder struct {
	*settings
	notes            *notes
	input            io.Reader
	started, settled bool
}

func decode(input io.Reader, s *settings, n *notes) io.Reader {
	return &decoder{settings: s, notes: n, input: input}
}

func (d *decoder) Read(p []byte) (int, error) {
	if !d.started {
		d.started = true
		return d.start(p)
	}
	n, err := d.input.Read(p)
	if d.settled {
		return n, err
	}
	ascii := asciiPrefix(p[:n])
	if ascii == n {
		return n, err
	}
	rest, err := d.extend(slices.Clone(p[ascii:n]), err, utf8.FullRune)
	d.putBack(rest, err)
	d.settled = true
	if !mostlyUTF8(rest) {
		d.input = transform.NewReader(d.input, &western{})
		d.notes.add(problem.New(problem.InvalidFile, "the text is not UTF-8, so it was read as Windows-1252").
			In("%s", d.name).Fix("if letters look wrong, name the encoding with --encoding"))
	}
	if ascii == 0 {
		return d.input.Read(p)
	}
	return ascii, nil
}

func (d *decoder) start(p []byte) (int, error) {
	n, err := d.input.Read(p)
	head, err := d.extend(slices.Clone(p[:n]), err, signatureIsDecided)
	chosen := d.encoding
	if i := slices.IndexFunc(signatures, func(s signature) bool { return bytes.HasPrefix(head, []byte(s.prefix)) }); i >= 0 {
		found := signatures[i]
		if found.binary != "" {
			return 0, problem.New(problem.InvalidFile, "this is %s, not text", found.binary).In("%s", d.name).Fix("%s", found.mend)
		}
		chosen, head = found.encoding, head[len(found.prefix):]
	} else if chosen == nil && len(head) >= 2 && (head[0] == 0) != (head[1] == 0) {
		// Half of an ASCII character in UTF-16 is zero.
		if chosen = utf16LittleEndian; head[0] == 0 {
			chosen = utf16BigEndian
		}
	}
	d.putBack(head, err)
	d.settled = chosen != nil
	// UTF-8 is checked where rows are parsed; its decoder would hide bad bytes.
	if d.settled && chosen != unicode.UTF8 {
		d.input = d.noteLosses(transform.NewReader(d.input, chosen.NewDecoder()))
	}
	return d.Read(p)
}

// noteLosses watches a decoder of the library, which writes U+FFFD for what it cannot read and reports nothing.
func (d *decoder) noteLosses(text io.Reader) io.Reader {
	const replacement = 0xefbfbd
	var last uint32
	return readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		for i := 0; i < n && last != replacement; i++ {
			if last = (last<<8 | uint32(p[i])) & 0xffffff; last == replacement {
				d.notes.add(problem.New(problem.InvalidFile, "the text has the character U+FFFD, which stands for bytes that its encoding lacks").
					In("%s", d.name).Fix("check --encoding, or save the file as UTF-8"))
			}
		}
		return n, err
	})
}

// extend reads on, a byte at a time so as to wait for no more than is needed.
func (d *decoder) extend(text []byte, err error, enough func([]byte) bool) ([]byte, error) {
	var one [1]byte
	for err == nil && !enough(text) {
		var n int
		n, err = d.input.Read(one[:])
		text = append(text, one[:n]...)
	}
	return text, err
}

// putBack has text, and the error that came with it, read again.
func (d *decoder) putBack(text []byte, err error) {
	if err != nil {
		d.input = readerFunc(func([]byte) (int, error) { return 0, err })
	}
	d.input = io.MultiReader(bytes.NewReader(text), d.input)
}

func signatureIsDecided(head []byte) bool {
	return len(head) >= 2 && !slices.ContainsFunc(signatures, func(s signature) bool {
		return len(head) < len(s.prefix) && strings.HasPrefix(s.prefix, string(head))
	})
}

// asciiPrefix returns how many bytes of ASCII text starts with.
func asciiPrefix(text []byte) int {
	const highBits = 0x8080808080808080
	rest := text
	for len(rest) >= 32 {
		if (binary.LittleEndian.Uint64(rest)|binary.LittleEndian.Uint64(rest[8:])|
			binary.LittleEndian.Uint64(rest[16:])|binary.LittleEndian.Uint64(rest[24:]))&highBits != 0 {
			break
		}
		rest = rest[32:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// mostlyUTF8 tells UTF-8 with a damaged byte from text in a one-byte encoding.
func mostlyUTF8(text []byte) bool {
	valid, invalid := 0, 0
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		if size > 1 {
			valid++
		} else if r == utf8.RuneError {
			invalid++
		}
		text = text[size:]
	}
	return valid > 0 && valid >= invalid
}

// western decodes Windows-1252. Nearly any bytes are valid in it, so it stops at
// those that Western text would not hold rather than produce nonsense.
type western struct {
	transform.NopResetter
	previous byte
	run      int // bytes past ASCII in a row
}

func (w *western) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	const longestRun = 4 // Western words mix in ASCII; Cyrillic or Chinese ones do not
	for ; read < len(src); read++ {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		b := src[read]
		r := charmap.Windows1252.DecodeByte(b)
		if b < utf8.RuneSelf || r == '\u00a0' {
			w.run = 0
		} else if b != w.previous { // A rule of dashes or dots is no word.
			w.run++
		}
		// These are how accented letters and punctuation begin in UTF-8.
		if ((w.previous == 0xc2 || w.previous == 0xc3) && !utf8.RuneStart(b)) || (w.previous == 0xe2 && b >= 0x80 && b <= 0x82) {
			return written, read, problem.New(problem.InvalidFile, "this line is UTF-8, but earlier text is not").
				Fix("save the whole file in one encoding, or pass --encoding utf-8 to find the other lines")
		}
		if w.run > longestRun || r == utf8.RuneError || (r >= 0x80 && r < 0xa0) {
			return written, read, problem.New(problem.InvalidFile, "the text is neither UTF-8 nor Windows-1252").Fix(encodingMend)
		}
		w.previous = b
		written += utf8.EncodeRune(dst[written:], r)
	}
	return written, read, nil
}
