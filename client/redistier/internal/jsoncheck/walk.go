package jsoncheck

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// walk numbers a value's times, raw bytes and empty slices and maps, as far as
// exported fields lead. visit says whether it changed one.
func walk[V any](value *V, visit func(place int, v reflect.Value) bool) {
	w := tour{visit: visit, within: map[reference]bool{}}
	w.enter(reflect.ValueOf(value).Elem())
}

type tour struct {
	visit           func(int, reflect.Value) bool
	places, changes int
	within          map[reference]bool // ends cycles
}

type reference struct {
	reflect.Type
	address uintptr
}

func (w *tour) enter(v reflect.Value) {
	t, kind := v.Type(), v.Kind()
	collection := kind == reflect.Slice || kind == reflect.Map
	if kind == reflect.Struct && t.ConvertibleTo(timeType) || isRaw(t) || collection && v.Len() == 0 {
		if v.CanSet() && w.visit(w.places, v) {
			w.changes++
		}
		w.places++
		return
	}
	if collection || kind == reflect.Pointer {
		self := reference{t, v.Pointer()}
		if v.IsNil() || w.within[self] {
			return
		}
		w.within[self] = true
		defer delete(w.within, self)
	}
	switch kind {
	case reflect.Pointer:
		w.enter(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if f := t.Field(i); f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct {
				w.enter(v.Field(i))
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && t.Elem().Kind() != reflect.Uint8; i++ {
			w.enter(v.Index(i))
		}
	case reflect.Map:
		w.enterMap(v)
	}
}

func (w *tour) enterMap(v reflect.Value) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b)) })
	for _, key := range keys {
		item, changes := addressable(v.MapIndex(key)), w.changes
		if w.enter(item); w.changes > changes {
			v.SetMapIndex(key, item)
		}
	}
}
