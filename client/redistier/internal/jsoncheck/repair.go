package jsoncheck

import (
	"errors"
	"reflect"
	"sync"
	"time"
)

// Repairs put back what JSON drops from ordinary rows: a time's zone, the difference
// between empty and nil, and the spelling of raw JSON. They are stored, under the
// numbers that a walk gives to their places, so neither may change.
type Repairs map[int]detail

// detail is what JSON may drop at one place.
type detail struct {
	Zone     string `json:"z,omitempty"` // such as CET
	Location string `json:"l,omitempty"` // such as Europe/Berlin; none for a fixed offset
	Nil      bool   `json:"n,omitempty"`
	Bytes    []byte `json:"b,omitempty"`
}

// RepairsFor returns what restored needs to be like value. That may not be enough.
func RepairsFor[V any](value, restored *V) Repairs {
	repairs := Repairs{}
	walk(value, func(place int, v reflect.Value) bool {
		repairs[place] = detailOf(v)
		return false
	})
	walk(restored, func(place int, v reflect.Value) bool {
		if reflect.DeepEqual(repairs[place], detailOf(v)) {
			delete(repairs, place)
		}
		return false
	})
	return repairs
}

// Repair fails if this machine does not know a location.
func Repair[V any](restored *V, repairs Repairs) (err error) {
	walk(restored, func(place int, v reflect.Value) bool {
		d, found := repairs[place]
		if found {
			err = errors.Join(err, d.apply(v))
		}
		return found
	})
	return err
}

func detailOf(v reflect.Value) detail {
	switch {
	case v.Kind() == reflect.Struct:
		t := asTime(v)
		zone, _ := t.Zone()
		return detail{Zone: zone, Location: locationOf(t)}
	case isRaw(v.Type()):
		return detail{Nil: v.IsNil(), Bytes: v.Bytes()}
	}
	return detail{Nil: v.IsNil()}
}

func (d detail) apply(v reflect.Value) error {
	switch {
	case v.Kind() == reflect.Struct:
		t, err := d.inZone(asTime(v))
		v.Set(reflect.ValueOf(t).Convert(v.Type()))
		return err
	case d.Nil:
		v.SetZero()
	case isRaw(v.Type()):
		v.SetBytes(append([]byte{}, d.Bytes...))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	default:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return nil
}

// inZone keeps the offset that was stored, even where Local is not the writer's.
func (d detail) inZone(t time.Time) (time.Time, error) {
	_, offset := t.Zone()
	if d.Location != "" {
		location, err := loadLocation(d.Location)
		if err != nil {
			return t, err
		}
		if zone, there := t.In(location).Zone(); zone == d.Zone && there == offset {
			return t.In(location), nil
		}
	}
	return t.In(time.FixedZone(d.Zone, offset)), nil
}

func asTime(v reflect.Value) time.Time { return v.Convert(timeType).Interface().(time.Time) }

// locationOf returns the name of a time's location, or "" if that is only an offset.
func locationOf(t time.Time) string {
	if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() && t.Location() != time.UTC {
		return ""
	}
	return t.Location().String()
}

// locations spares a read of the zone's file for each time.
var locations sync.Map

func loadLocation(name string) (*time.Location, error) {
	if known, ok := locations.Load(name); ok {
		return known.(*time.Location), nil
	}
	location, err := time.LoadLocation(name)
	if err == nil {
		locations.Store(name, location)
	}
	return location, err
}

// isRaw is true of types like json.RawMessage.
func isRaw(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && hasMethods(t)
}
