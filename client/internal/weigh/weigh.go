// Package weigh estimates the memory that a value takes.
package weigh

import (
	"math"
	"reflect"
	"sync"
	"time"
)

const (
	maxDepth = 64
	// mapOverhead is about what a map spends beyond its keys and values.
	mapOverhead = 48
)

// Effort bounds a walk.
type Effort struct {
	// sample is how many elements of a long slice or a large map stand for all.
	sample int
	// visits is after how many values no further reference is followed.
	visits int
}

var (
	// Thorough is for a value whose memory is accounted for.
	Thorough = Effort{sample: 256, visits: math.MaxInt}
	// Glance takes about as long for any value, and so may miss what lies deep in it.
	Glance = Effort{sample: 4, visits: 48}
)

// Func returns a function that estimates the bytes of a V and of all that it
// refers to. It does not look into what may be changing meanwhile: a struct
// with a mutex, or what another package's types keep behind private pointers.
func Func[V any](effort Effort) func(V) int64 {
	t := reflect.TypeFor[V]()
	size := int64(t.Size())
	if flat(t) {
		return func(V) int64 { return size }
	}
	return func(value V) int64 {
		w := walk{Effort: effort}
		return size + w.behind(reflect.ValueOf(&value).Elem(), 0)
	}
}

// walk is the weighing of one value.
type walk struct {
	Effort        // what is left of it
	home   string // the package of the first named struct
	within int    // structs
	seen   map[reference]bool
}

type reference struct {
	address uintptr
	kind    reflect.Type
}

// behind returns the bytes that a value refers to, without its own.
func (w *walk) behind(v reflect.Value, depth int) (bytes int64) {
	if depth == maxDepth {
		return 0
	}
	w.visits--
	switch t := v.Type(); v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Interface:
		if !v.IsNil() {
			return int64(v.Elem().Type().Size()) + w.behind(v.Elem(), depth+1)
		}
	case reflect.Pointer:
		if w.isNew(v) {
			return int64(t.Elem().Size()) + w.behind(v.Elem(), depth+1)
		}
	case reflect.Slice:
		if bytes = int64(v.Cap()) * int64(t.Elem().Size()); !flat(t.Elem()) && w.isNew(v) {
			bytes += w.elements(v, depth)
		}
	case reflect.Array:
		if !flat(t.Elem()) {
			return w.elements(v, depth)
		}
	case reflect.Map:
		if w.isNew(v) {
			bytes = mapOverhead + int64(v.Len())*int64(t.Key().Size()+t.Elem().Size())*3/2
			bytes += w.pairs(v, depth)
		}
	case reflect.Struct:
		return w.fields(v, depth)
	}
	return bytes
}

func (w *walk) elements(v reflect.Value, depth int) (bytes int64) {
	taken := 0
	for wanted := min(v.Len(), w.sample); taken < wanted && w.visits > 0; taken++ {
		bytes += w.behind(v.Index(int(int64(taken)*int64(v.Len())/int64(wanted))), depth+1)
	}
	return bytes * int64(v.Len()) / int64(max(1, taken))
}

func (w *walk) pairs(v reflect.Value, depth int) (bytes int64) {
	taken := 0
	for pairs := v.MapRange(); taken < w.sample && w.visits > 0 && pairs.Next(); taken++ {
		bytes += w.behind(pairs.Key(), depth+1) + w.behind(pairs.Value(), depth+1)
	}
	return bytes * int64(v.Len()) / int64(max(1, taken))
}

func (w *walk) fields(v reflect.Value, depth int) (bytes int64) {
	t := v.Type()
	if t == reflect.TypeFor[time.Time]() {
		return 0
	}
	for i := range v.NumField() {
		if field := v.Field(i).Type(); field == reflect.TypeFor[sync.Mutex]() || field == reflect.TypeFor[sync.RWMutex]() {
			return w.guarded(v)
		}
	}
	w.within++
	defer func() { w.within-- }()
	if w.home == "" {
		w.home = t.PkgPath()
	}
	own := t.PkgPath() == "" || t.PkgPath() == w.home
	for i := range v.NumField() {
		field := v.Field(i)
		if kind := field.Kind(); own || t.Field(i).IsExported() || kind != reflect.Pointer && kind != reflect.Map && kind != reflect.Interface {
			bytes += w.behind(field, depth+1)
		}
	}
	return bytes
}

// guarded weighs a struct with a mutex by the lengths of its fields, if it is the
// value itself. To follow them could end the process.
func (w *walk) guarded(v reflect.Value) (bytes int64) {
	for i := 0; w.within == 0 && i < v.NumField(); i++ {
		switch field := v.Field(i); field.Kind() {
		case reflect.String:
			bytes += int64(field.Len())
		case reflect.Slice:
			bytes += int64(field.Cap()) * int64(field.Type().Elem().Size())
		}
	}
	return bytes
}

// isNew reports whether a pointer, slice or map refers to something not yet weighed, and there is effort left for it.
func (w *walk) isNew(v reflect.Value) bool {
	to := reference{v.Pointer(), v.Type()}
	if w.visits <= 0 || v.IsNil() || w.seen[to] {
		return false
	}
	if w.seen == nil {
		w.seen = map[reference]bool{}
	}
	w.seen[to] = true
	return true
}

// flat reports whether a type refers to no other memory that counts.
func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
		return false
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !flat(field.Type) {
				return false
			}
		}
	}
	return true
}
