// Package jsoncheck finds what a round trip through encoding/json would lose, in a type or in a value.
package jsoncheck

import (
	"encoding"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"time"
)

// Shape sums up what JSON depends on in a type. The sums are stored, and must not change.
type Shape struct {
	// Outer knows a type that has its own JSON or text methods only by its name.
	// Full covers the fields of such types too, and equals Outer if there are none.
	Outer, Full uint32
	// Promoted says that some struct may have such methods only from a field that it
	// embeds. Those leave its other fields out.
	Promoted bool
}

var timeType = reflect.TypeFor[time.Time]()

// ShapeOf returns a type's shape, or says what JSON would lose of every value.
func ShapeOf(t reflect.Type) (Shape, error) {
	w := walker{seen: map[reflect.Type]bool{timeType: true}}
	err := w.describe(t, nil)
	outer := crc32.ChecksumIEEE(w.outer)
	return Shape{Outer: outer, Full: crc32.Update(outer, crc32.IEEETable, w.inner), Promoted: w.promoted}, err
}

type walker struct {
	outer, inner []byte
	seen         map[reflect.Type]bool // by describeInside
	promoted     bool
}

func hasMethods(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (w *walker) describe(t reflect.Type, within []reflect.Type) error {
	if own := hasMethods(t); own || slices.Contains(within, t) {
		w.outer = fmt.Append(w.outer, t.Name(), ";")
		if own {
			w.describeInside(t)
		}
		return nil
	}
	w.outer = fmt.Append(w.outer, t.Kind(), ";")
	within = append(within, t)
	switch t.Kind() {
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON cannot restore a value of type %v", t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return w.describe(t.Elem(), within)
	case reflect.Struct:
		for field := range t.Fields() {
			// JSON reaches the exported fields of an embedded struct, whatever its name.
			reached := field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct
			if !reached || field.Tag.Get("json") == "-" {
				return fmt.Errorf("JSON would lose the field %s of %v", field.Name, t)
			}
			w.outer = fmt.Append(w.outer, field.Name, ";", field.Tag.Get("json"), ";")
			if err := w.describe(field.Type, within); err != nil {
				return err
			}
		}
	}
	return nil
}

// describeInside takes in every field, since a type's own methods may store any of them.
func (w *walker) describeInside(t reflect.Type) {
	if w.seen[t] {
		return
	}
	w.seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		w.describeInside(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			w.inner = fmt.Append(w.inner, field.Name, ";", field.Tag.Get("json"), ";", field.Type.Kind(), ";")
			embedded := field.Type
			if embedded.Kind() == reflect.Pointer {
				embedded = embedded.Elem()
			}
			w.promoted = w.promoted || field.Anonymous && t.NumField() > 1 && hasMethods(embedded)
			w.describeInside(field.Type)
		}
	}
}
