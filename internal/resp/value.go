package resp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

const maxDepth = 64

var errShort = errors.New("the frame is cut short")

// Value is a parsed reply. Attributes, and pushes inside it, are left out.
type Value struct {
	Kind byte
	// Text is a string, or a number as it was written. That of a Verbatim begins with its format, as in "txt:".
	Text string
	// Items are those of an aggregate. A Map has its keys and values in turn.
	Items []Value
	// Nil marks the null Bulk and the null Array of RESP2.
	Nil bool
}

// Parse reads one whole frame.
func Parse(frame []byte) (Value, error) {
	v, rest, err := parse(frame, 0)
	if err == nil && len(rest) > 0 {
		err = errors.New("bytes follow the frame")
	}
	return v, err
}

func parse(buf []byte, depth int) (v Value, rest []byte, err error) {
	line, rest, whole := bytes.Cut(buf, []byte("\n"))
	if line, _ = bytes.CutSuffix(line, []byte("\r")); !whole || len(line) == 0 {
		return v, nil, errShort
	}
	if depth > maxDepth {
		return v, nil, fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	switch v.Kind = line[0]; v.Kind {
	case Status, Error, Integer, Null, Double, Boolean, BigNumber:
		v.Text = string(line[1:])
		return v, rest, nil
	case Bulk, Verbatim, BulkError, Array, Set, Push, Map, Attribute:
	default:
		return v, nil, fmt.Errorf("a value begins with %q", v.Kind)
	}
	if v.Nil = string(line[1:]) == "-1"; v.Nil && v.Kind != Attribute {
		return v, rest, nil
	}
	length, err := strconv.ParseUint(string(line[1:]), 10, 31)
	switch {
	case err != nil:
		return v, nil, errLength
	case v.isString() && length+2 > uint64(len(rest)):
		return v, nil, errShort
	case v.isString():
		v.Text = string(rest[:length])
		return v, rest[length+2:], nil
	case v.Kind == Map || v.Kind == Attribute:
		length *= 2
	}
	for range length {
		var item Value
		if item, rest, err = parse(rest, depth+1); err != nil {
			return v, nil, err
		}
		v.Items = append(v.Items, item)
	}
	if v.Kind == Attribute || v.Kind == Push && depth > 0 {
		return parse(rest, depth+1)
	}
	return v, rest, nil
}

func (v Value) isString() bool { return v.Kind == Bulk || v.Kind == Verbatim || v.Kind == BulkError }

// Append appends the value's frame to buf.
func (v Value) Append(buf []byte) []byte {
	switch {
	case v.Nil:
		return AppendHeader(buf, v.Kind, -1)
	case v.isString():
		return append(append(AppendHeader(buf, v.Kind, len(v.Text)), v.Text...), "\r\n"...)
	case v.Kind == Map:
		buf = AppendHeader(buf, v.Kind, len(v.Items)/2)
	case v.Kind == Array || v.Kind == Set || v.Kind == Push:
		buf = AppendHeader(buf, v.Kind, len(v.Items))
	default:
		return append(append(append(buf, v.Kind), v.Text...), "\r\n"...)
	}
	for _, item := range v.Items {
		buf = item.Append(buf)
	}
	return buf
}

// Item returns an aggregate's item, or the zero Value if it has too few.
func (v Value) Item(i int) Value {
	if i < len(v.Items) {
		return v.Items[i]
	}
	return Value{}
}

// Field returns the value that follows a name in a Map, or in an array of names
// and values. Without the name it returns the zero Value.
func (v Value) Field(name string) Value {
	for i := 0; i < len(v.Items); i += 2 {
		if v.Items[i].Text == name {
			return v.Item(i + 1)
		}
	}
	return Value{}
}

// Err returns an error reply as an error, and nil for any other.
func (v Value) Err() error {
	if IsError(v.Kind) {
		return errors.New(v.Text)
	}
	return nil
}

// AppendHeader appends the line that begins a string or an aggregate.
func AppendHeader(buf []byte, kind byte, length int) []byte {
	return append(strconv.AppendInt(append(buf, kind), int64(length), 10), "\r\n"...)
}

// AppendCommand appends a command as clients send it.
func AppendCommand(buf []byte, args ...string) []byte {
	buf = AppendHeader(buf, Array, len(args))
	for _, arg := range args {
		buf = Value{Kind: Bulk, Text: arg}.Append(buf)
	}
	return buf
}
