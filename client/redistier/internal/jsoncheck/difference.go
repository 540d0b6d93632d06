package jsoncheck

import (
	"math/big"
	"reflect"
	"time"
)

// Difference compares two values like reflect.DeepEqual, but overlooks how times and
// numbers are held in memory. It returns the path of the first field that differs,
// such as ".Items[].Price", in which there is nothing of the values.
func Difference[V any](value, restored *V) (path string, differs bool) {
	return comparer{}.compare(reflect.ValueOf(value).Elem(), reflect.ValueOf(restored).Elem())
}

// comparer has the pairs of pointers that are being compared, which ends cycles.
type comparer map[[2]any]bool

// compare takes addressable values of one type.
func (c comparer) compare(a, b reflect.Value) (path string, differs bool) {
	if same, known := sameMeaning(a, b); known {
		return "", !same
	}
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			if path, differs := c.compare(field(a, i), field(b, i)); differs {
				return "." + a.Type().Field(i).Name + path, true
			}
		}
		return "", false
	case reflect.Array:
		return c.compareItems(a, b)
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map, reflect.Func:
		if a.IsNil() || b.IsNil() {
			return "", a.IsNil() != b.IsNil()
		}
		return c.compareReferents(a, b)
	}
	return "", !a.Equal(b)
}

func (c comparer) compareReferents(a, b reflect.Value) (path string, differs bool) {
	switch a.Kind() {
	case reflect.Pointer:
		pair := [2]any{a.Interface(), b.Interface()}
		if a.Equal(b) || c[pair] {
			return "", false
		}
		c[pair] = true
		return c.compare(a.Elem(), b.Elem())
	case reflect.Interface:
		if a.Elem().Type() != b.Elem().Type() {
			return "", true
		}
		return c.compare(addressable(a.Elem()), addressable(b.Elem()))
	case reflect.Slice:
		return c.compareItems(a, b)
	case reflect.Map:
		for key, item := range a.Seq2() {
			other := b.MapIndex(key)
			if !other.IsValid() {
				return "[]", true
			}
			if path, differs := c.compare(addressable(item), addressable(other)); differs {
				return "[]" + path, true
			}
		}
		return "", a.Len() != b.Len()
	}
	return "", a.Pointer() != b.Pointer()
}

func (c comparer) compareItems(a, b reflect.Value) (path string, differs bool) {
	if a.Len() != b.Len() {
		return "", true
	}
	if a.Type().Elem().Kind() == reflect.Uint8 {
		return "", string(a.Bytes()) != string(b.Bytes())
	}
	for i := range a.Len() {
		if path, differs := c.compare(a.Index(i), b.Index(i)); differs {
			return "[]" + path, true
		}
	}
	return "", false
}

// sameMeaning compares the types that hold one value in several ways.
func sameMeaning(a, b reflect.Value) (same, known bool) {
	switch t := a.Type(); {
	case t.Kind() != reflect.Struct && t.Kind() != reflect.Slice:
		return false, false
	case t.ConvertibleTo(timeType):
		return sameTime(asTime(a), asTime(b)), true
	case t == reflect.TypeFor[big.Int]():
		return a.Addr().Interface().(*big.Int).Cmp(b.Addr().Interface().(*big.Int)) == 0, true
	case t == reflect.TypeFor[big.Rat]():
		return a.Addr().Interface().(*big.Rat).Cmp(b.Addr().Interface().(*big.Rat)) == 0, true
	case hasMethods(t) && (t.Kind() == reflect.Slice || opaque(t)):
		// A decimal or a net.IP knows best. The signature rules out an Equal that was promoted.
		equal := a.MethodByName("Equal")
		if equal.IsValid() && equal.Type() == reflect.FuncOf([]reflect.Type{t}, []reflect.Type{reflect.TypeFor[bool]()}, false) {
			return equal.Call([]reflect.Value{b})[0].Bool(), true
		}
	}
	return false, false
}

// sameTime lets a bare offset come back in a zone that has it, as JSON does with the local one.
func sameTime(t, restored time.Time) bool {
	name, offset := t.Zone()
	restoredName, restoredOffset := restored.Zone()
	location := locationOf(t)
	return t.Equal(restored) && offset == restoredOffset && (name == "" || name == restoredName) &&
		(location == "" || t.Location() == time.Local || location == locationOf(restored))
}

// opaque reports whether a struct shows no field. The Equal of one that does may look at only some, such as an id.
func opaque(t reflect.Type) bool {
	for field := range t.Fields() {
		if field.IsExported() {
			return false
		}
	}
	return true
}

// field reaches a field even if it is unexported, as those behind JSON methods are.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
