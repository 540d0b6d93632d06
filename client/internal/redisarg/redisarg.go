// Package redisarg reads the arguments of go-redis commands.
package redisarg

import (
	"encoding"
	"net"
	"reflect"
	"strconv"
	"time"
)

// Text returns an argument as go-redis sends it, or "" if it would refuse to.
func Text(arg any) string {
	switch arg := arg.(type) {
	case string:
		return arg
	case []byte:
		return string(arg)
	case net.IP:
		return string(arg)
	case int, int8, int16, int32, int64, time.Duration:
		return strconv.FormatInt(reflect.ValueOf(arg).Int(), 10)
	case uint, uint8, uint16, uint32, uint64, uintptr:
		return strconv.FormatUint(reflect.ValueOf(arg).Uint(), 10)
	case float32, float64:
		return strconv.FormatFloat(reflect.ValueOf(arg).Float(), 'f', -1, 64)
	case bool:
		if arg {
			return "1"
		}
		return "0"
	case time.Time:
		return arg.Format(time.RFC3339Nano)
	case *string, *int, *int8, *int16, *int32, *int64, *uint, *uint8, *uint16, *uint32, *uint64, *uintptr,
		*float32, *float64, *bool, *time.Time, *time.Duration:
		pointer := reflect.ValueOf(arg)
		if pointer.IsNil() {
			pointer = reflect.New(pointer.Type().Elem())
		}
		return Text(pointer.Elem().Interface())
	case encoding.BinaryMarshaler:
		if data, err := arg.MarshalBinary(); err == nil {
			return string(data)
		}
	}
	return ""
}
