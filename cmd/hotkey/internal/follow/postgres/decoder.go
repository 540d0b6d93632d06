package postgres

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
)

// mapsByRelation has the maps that apply to each relation that the stream may name.
type mapsByRelation map[uint32][]*follow.Map

// decoder gathers the changes of one transaction at a time from pgoutput's messages.
type decoder struct {
	maps      atomic.Pointer[mapsByRelation] // set by the watcher
	relations map[uint32]relation
	domains   map[uint32]uint32 // to their base types, where that matters for spelling

	xid     uint32
	changes *follow.Changes
}

// relation is a table's columns, as they were when the change at hand was made.
type relation map[string]column

type column struct {
	index    int
	typeOID  uint32
	identity bool // the old version of a row has it
}

func newDecoder() *decoder {
	return &decoder{relations: map[uint32]relation{}, domains: map[uint32]uint32{}, changes: &follow.Changes{}}
}

func (d *decoder) decode(message pglogrepl.Message) error {
	switch message := message.(type) {
	case *pglogrepl.BeginMessage:
		d.xid = message.Xid
	case *pglogrepl.TypeMessage:
		if base, ok := respelled[message.Name]; ok && message.Namespace == "" {
			d.domains[message.DataType] = base
		}
	case *pglogrepl.RelationMessage:
		d.describe(message)
	case *pglogrepl.InsertMessage:
		d.change(message.RelationID, nil, message.Tuple)
	case *pglogrepl.DeleteMessage:
		d.change(message.RelationID, message.OldTuple, nil)
	case *pglogrepl.UpdateMessage:
		// An update that keeps the row's identity comes with no old version.
		d.change(message.RelationID, cmp.Or(message.OldTuple, message.NewTuple), message.NewTuple)
	case *pglogrepl.TruncateMessage:
		for _, id := range message.RelationIDs {
			d.changes.Sweep((*d.maps.Load())[id]...)
		}
	case *pglogrepl.OriginMessage:
	default:
		return fmt.Errorf("unexpected message %s", message.Type())
	}
	return nil
}

// commit ends the transaction.
func (d *decoder) commit() (xid uint32, changes *follow.Changes) {
	changes, d.changes = d.changes, &follow.Changes{}
	return d.xid, changes
}

func (d *decoder) describe(message *pglogrepl.RelationMessage) {
	columns := relation{}
	for i, c := range message.Columns {
		columns[c.Name] = column{index: i, typeOID: cmp.Or(d.domains[c.DataType], c.DataType), identity: c.Flags&1 != 0}
	}
	d.relations[message.RelationID] = columns
}

// change adds the keys of a row before and after. Either may be nil.
func (d *decoder) change(id uint32, before, after *pglogrepl.TupleData) {
	columns := d.relations[id]
	oldRow := func(name string) ([]byte, follow.Kind) {
		if c := columns[name]; c.identity {
			return c.read(before)
		}
		return nil, follow.Unknown
	}
	newRow := func(name string) ([]byte, follow.Kind) {
		if c, sent := columns[name]; sent {
			if text, kind := c.read(after); kind != follow.Unknown {
				return text, kind
			}
		}
		return oldRow(name) // a large value is left out if it has not changed
	}
	for _, m := range (*d.maps.Load())[id] {
		if before != nil {
			d.changes.Add(m, oldRow)
		}
		if after != nil {
			d.changes.Add(m, newRow)
		}
	}
}

func (c column) read(tuple *pglogrepl.TupleData) ([]byte, follow.Kind) {
	if tuple == nil || c.index >= len(tuple.Columns) {
		return nil, follow.Unknown
	}
	switch value := tuple.Columns[c.index]; value.DataType {
	case pglogrepl.TupleDataTypeText:
		return spell(c.typeOID, value.Data), follow.Text
	case pglogrepl.TupleDataTypeNull:
		return nil, follow.Null
	default:
		return nil, follow.Unknown
	}
}

// respelled are the types that programs do not spell as PostgreSQL prints them.
var respelled = map[string]uint32{"bool": pgtype.BoolOID, "bpchar": pgtype.BPCharOID}

func spell(typeOID uint32, printed []byte) []byte {
	switch typeOID {
	case pgtype.BoolOID:
		return strconv.AppendBool(nil, string(printed) == "t")
	case pgtype.BPCharOID:
		return bytes.TrimRight(printed, " ")
	default:
		return printed
	}
}
