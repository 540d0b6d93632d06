package redistier

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
)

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

// shapedJSON puts a checksum of V's fields before the JSON. Without it, a release
// that adds or renames a field would read zeros from the last release's entries.
type shapedJSON[V any] struct{ shape []byte }

func newShapedJSON[V any]() (Codec[V], error) {
	sum := crc32.NewIEEE()
	if err := describe(sum, reflect.TypeFor[V](), nil); err != nil {
		return nil, err
	}
	return shapedJSON[V]{fmt.Appendf(nil, "%08x:", sum.Sum32())}, nil
}

func (c shapedJSON[V]) Encode(value V) ([]byte, error) {
	data, err := JSON[V]{}.Encode(value)
	// This escape is what encoding/json puts in the place of an invalid byte.
	if bytes.Contains(data, []byte(`\ufffd`)) {
		return nil, errors.New("JSON would alter a string that is not UTF-8")
	}
	return slices.Concat(c.shape, data), err
}

func (c shapedJSON[V]) Decode(data []byte) (value V, err error) {
	data, ok := bytes.CutPrefix(data, c.shape)
	if !ok {
		return value, errors.New("the entry is of another type")
	}
	return JSON[V]{}.Decode(data)
}

// describe writes what JSON depends on in a type, or says what it would lose.
func describe(w io.Writer, t reflect.Type, within []reflect.Type) error {
	if pointer := reflect.PointerTo(t); slices.Contains(within, t) ||
		pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		fmt.Fprint(w, t.Name(), ";")
		return nil
	}
	fmt.Fprint(w, t.Kind(), ";")
	within = append(within, t)
	switch t.Kind() {
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON cannot restore a value of type %v", t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return describe(w, t.Elem(), within)
	case reflect.Struct:
		for field := range t.Fields() {
			// JSON reaches the exported fields of an embedded struct, whatever its name.
			reached := field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct
			if !reached || field.Tag.Get("json") == "-" {
				return fmt.Errorf("JSON would lose the field %s of %v", field.Name, t)
			}
			fmt.Fprint(w, field.Name, ";", field.Tag.Get("json"), ";")
			if err := describe(w, field.Type, within); err != nil {
				return err
			}
		}
	}
	return nil
}
