package resp

import (
	"errors"
	"strings"
	"unsafe"
)

// ErrIrregular is for bytes that are not a command in its usual form. A server may
// refuse them or read them in a way of its own, so nothing after them can be trusted.
var ErrIrregular = errors.New("not a regular command")

// maxInline is the longest line that Redis takes as a command.
const maxInline = 64 << 10

// ParseCommand appends to args those of the command at the start of buf, and
// returns its length, which is 0 if it is not all there. The strings share buf's
// memory. A command without arguments gets no reply.
func ParseCommand(args []string, buf []byte) (_ []string, n int, err error) {
	if len(buf) > 0 && buf[0] != Array {
		return parseInline(args, buf)
	}
	count, n := header(buf, Array)
	if n <= 0 {
		return args, 0, irregularIf(n < 0)
	}
	for range count {
		length, start := header(buf[n:], Bulk)
		if start <= 0 || len(buf)-n-start-2 < length {
			return args, 0, irregularIf(start < 0)
		}
		if n += start + length + 2; buf[n-2] != '\r' || buf[n-1] != '\n' {
			return args, 0, ErrIrregular
		}
		args = append(args, view(buf[n-2-length:n-2]))
	}
	return args, n, nil
}

// header reads the line that gives a length. n is 0 if it is not all there, and -1 if it is irregular.
func header(buf []byte, kind byte) (length, n int) {
	const maxDigits = 9
	if len(buf) > 0 && buf[0] != kind {
		return 0, -1
	}
	for n = 1; n < len(buf); n++ {
		switch c := buf[n]; {
		case c-'0' <= 9 && n <= maxDigits && (n == 1 || length > 0):
			length = 10*length + int(c-'0')
		case c != '\r' || n == 1:
			return 0, -1
		case n+1 == len(buf):
			return 0, 0
		case buf[n+1] == '\n':
			return length, n + 2
		default:
			return 0, -1
		}
	}
	return 0, 0
}

// parseInline reads a line of words, as typed into telnet. Servers differ on escapes, so it takes none.
func parseInline(args []string, buf []byte) (_ []string, n int, err error) {
	line, _, whole := strings.Cut(view(buf[:min(len(buf), maxInline)]), "\n")
	n, line = len(line)+1, strings.TrimSuffix(line, "\r")
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r == '\\' }) {
		return args, 0, ErrIrregular
	}
	if !whole {
		return args, 0, irregularIf(len(buf) >= maxInline)
	}
	for line = strings.TrimLeft(line, " "); line != ""; line = strings.TrimLeft(line, " ") {
		word, rest, regular := "", "", false
		if quote := line[:1]; quote == `"` || quote == "'" {
			word, rest, regular = strings.Cut(line[1:], quote)
			regular = regular && (rest == "" || rest[0] == ' ')
		} else {
			word, rest, _ = strings.Cut(line, " ")
			regular = !strings.ContainsAny(word, `"'`)
		}
		if !regular {
			return args, 0, ErrIrregular
		}
		args, line = append(args, word), rest
	}
	return args, n, nil
}

func irregularIf(irregular bool) error {
	if irregular {
		return ErrIrregular
	}
	return nil
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// LongCommand reads, piece by piece, a command that is too long to hold. It keeps
// the short arguments, among which are the keys.
type LongCommand struct {
	// MaxArg is the length of the longest argument to keep. Longer ones are given as "".
	MaxArg int
	Args   []string
	// Bytes is about the memory that Args takes.
	Bytes int

	begun      bool
	left, skip int // the arguments that have not begun, and the bytes that a long one lacks
}

// Feed returns how many bytes of buf it has taken, and whether the command ends
// with them. The next call must begin with the others.
func (c *LongCommand) Feed(buf []byte) (n int, done bool, err error) {
	if !c.begun {
		if c.left, n = header(buf, Array); n <= 0 {
			return 0, false, irregularIf(n < 0)
		}
		c.begun = true
	}
	for {
		skipped := min(c.skip, len(buf)-n)
		if n, c.skip = n+skipped, c.skip-skipped; c.skip > 0 || c.left == 0 {
			return n, c.skip == 0, nil
		}
		length, start := header(buf[n:], Bulk)
		if start <= 0 || length <= c.MaxArg && len(buf)-n-start < length {
			return n, false, irregularIf(start < 0)
		}
		arg := ""
		if n += start; length <= c.MaxArg {
			arg = string(buf[n : n+length])
		}
		c.Args, c.Bytes = append(c.Args, arg), c.Bytes+len(arg)+int(unsafe.Sizeof(arg))
		c.left, c.skip = c.left-1, length+2
	}
}
