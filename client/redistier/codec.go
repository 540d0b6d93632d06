package redistier

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/hotkey/hotkey/client/redistier/internal/jsoncheck"
)

const otherCodecs = "pass NewWithCodec a codec that keeps it, or redistier.JSON to do without"

// Codec turns values into bytes and back. What Encode refuses stays out of
// Redis, and what Decode refuses is a miss.
type Codec[V any] interface {
	Encode(V) ([]byte, error)
	Decode([]byte) (V, error)
}

// JSON is plain encoding/json, without the checks of the default codec.
type JSON[V any] struct{}

func (JSON[V]) Encode(value V) ([]byte, error) { return json.Marshal(&value) }

func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// checkedJSON stores only what comes back unchanged, behind a checksum of V's fields.
// Without that, a release that adds or renames a field would read zeros from the
// last release's entries.
type checkedJSON[V any] struct {
	plain       JSON[V]
	full, outer []byte // the checksums of jsoncheck.Shape, as they are stored
}

func newCheckedJSON[V any]() (Codec[V], error) {
	shape, err := jsoncheck.ShapeOf(reflect.TypeFor[V]())
	c := checkedJSON[V]{full: fmt.Appendf(nil, "%08x:", shape.Full)}
	if !shape.Promoted {
		c.outer = fmt.Appendf(nil, "%08x:", shape.Outer)
	}
	return c, err
}

func (c checkedJSON[V]) Encode(value V) ([]byte, error) {
	data, err := c.plain.Encode(value)
	if err != nil {
		return nil, err
	}
	restored, err := c.plain.Decode(data)
	if err != nil {
		return nil, err
	}
	if _, differs := jsoncheck.Difference(&value, &restored); !differs {
		return slices.Concat(c.full, data), nil
	}
	repairs, err := json.Marshal(jsoncheck.RepairsFor(&value, &restored))
	if err != nil {
		return nil, err
	}
	data = slices.Concat(data, beforeRepairs, repairs)
	if restored, err = c.restore(data); err != nil {
		return nil, err
	}
	if path, differs := jsoncheck.Difference(&value, &restored); differs {
		return nil, fmt.Errorf("JSON would alter %v%s; %s", reflect.TypeFor[V](), path, otherCodecs)
	}
	return slices.Concat(c.full, data), nil
}

// beforeRepairs is never in what json.Marshal writes.
var beforeRepairs = []byte("\n")

func (c checkedJSON[V]) restore(stored []byte) (value V, err error) {
	data, rest, found := bytes.Cut(stored, beforeRepairs)
	if value, err = c.plain.Decode(data); err != nil || !found {
		return value, err
	}
	var repairs jsoncheck.Repairs
	if err = json.Unmarshal(rest, &repairs); err == nil {
		err = jsoncheck.Repair(&value, repairs)
	}
	return value, err
}

var errOtherType = errors.New("the entry is of another type")

func (c checkedJSON[V]) Decode(stored []byte) (value V, err error) {
	if data, ok := bytes.CutPrefix(stored, c.full); ok {
		return c.restore(data)
	}
	// The outer checksum is also valid in the stored format. It does not see a new
	// field behind JSON methods, but encoding the value again does.
	if data, ok := bytes.CutPrefix(stored, c.outer); ok && c.outer != nil {
		value, err = c.plain.Decode(data)
		if again, _ := c.plain.Encode(value); err == nil && bytes.Equal(again, data) {
			return value, nil
		}
	}
	return value, errOtherType
}
