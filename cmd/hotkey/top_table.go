package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type keyCount struct {
	jsonKey
	Count          uint64   `json:"count"`
	Threshold      uint32   `json:"threshold"`
	Window         duration `json:"window"`
	Rate           float64  `json:"rate"`
	Mode           string   `json:"mode"`
	Owner          string   `json:"owner"`
	Pinned         bool     `json:"pinned"`
	HotFor         duration `json:"hot_for,omitempty"`
	CoolsIn        duration `json:"cools_in,omitempty"`
	Hot            bool     `json:"hot"`
	Reached        []string `json:"reached"`
	LocalRate      float64  `json:"local_rate"`
	Writes         uint64   `json:"writes"`
	WriteThreshold uint32   `json:"write_threshold"`
	WriteRate      float64  `json:"write_rate"`
	Bytes          uint64   `json:"bytes"`
	BytesThreshold uint64   `json:"bytes_threshold"`
	ByteRate       float64  `json:"byte_rate"`
	Size           uint32   `json:"size"`
	PeakRate       float64  `json:"peak_rate"`
	PeakWriteRate  float64  `json:"peak_write_rate"`
	PeakByteRate   float64  `json:"peak_byte_rate"`
	*limited
}

// limited is what a key has if its rule has a limit.
type limited struct {
	Limit        string  `json:"limit"`
	AdmittedRate float64 `json:"admitted_rate"`
	RefusedRate  float64 `json:"refused_rate"`
}

func newKeyCount(k *pb.KeyCount) keyCount {
	count := keyCount{
		jsonKey: keyOf(k), Count: k.GetCount(), Threshold: k.GetThreshold(), Window: duration(k.GetWindow().AsDuration()),
		Rate: k.GetRate(), Mode: enumName(k.GetMode()), Owner: k.GetOwner(), Pinned: k.GetPinned(),
		HotFor: roundedDuration(k.GetHotFor().AsDuration()), CoolsIn: roundedDuration(k.GetCoolsIn().AsDuration()),
		Hot: k.GetHot(), Reached: measureNames(k.GetReached()), LocalRate: k.GetLocalRate(),
		Writes: k.GetWrites(), WriteThreshold: k.GetWriteThreshold(), WriteRate: k.GetWriteRate(),
		Bytes: k.GetBytes(), BytesThreshold: k.GetBytesThreshold(), ByteRate: k.GetByteRate(), Size: k.GetSize(),
		PeakRate: k.GetPeakRate(), PeakWriteRate: k.GetPeakWriteRate(), PeakByteRate: k.GetPeakByteRate(),
	}
	if k.GetLimit() != nil {
		count.limited = &limited{newRule(&pb.Rule{Limit: k.GetLimit()}).Limit, k.GetAdmittedRate(), k.GetRefusedRate()}
	}
	return count
}

// column is one column of a table of keys.
type column struct {
	title string
	cell  func(keyCount) string
}

var (
	countColumn     = column{"COUNT", func(k keyCount) string { return fmt.Sprint(k.Count) }}
	thresholdColumn = column{"THRESHOLD", func(k keyCount) string { return fmt.Sprintf("%d/%s", k.Threshold, k.Window) }}
	readRateColumn  = column{"READS/S", func(k keyCount) string { return fmt.Sprintf("%.0f", k.Rate) }}
	sizeColumn      = column{"SIZE", func(k keyCount) string { return ifElse(k.Size > 0, byteSize(k.Size).String(), "-") }}
	stateColumn     = column{"STATE", func(k keyCount) string { return ifElse(k.Hot, "hot", "heavy") }}
	forColumn       = column{"FOR", func(k keyCount) string { return k.HotFor.String() }}
	ownerColumn     = column{"OWNER", func(k keyCount) string { return k.Owner }}

	warmColumns = []column{countColumn, thresholdColumn, readRateColumn}
	columnsBy   = map[string][]column{
		"reads": {
			countColumn, thresholdColumn, readRateColumn, {"HOT FOR", forColumn.cell},
			{"COOLS IN", func(k keyCount) string { return ifElse(k.Pinned, "pinned", k.CoolsIn.String()) }},
			{"MODE", func(k keyCount) string { return k.Mode }}, ownerColumn,
		},
		"writes": {
			{"WRITES", func(k keyCount) string { return fmt.Sprint(k.Writes) }},
			{"THRESHOLD", func(k keyCount) string { return fmt.Sprintf("%d/%s", k.WriteThreshold, k.Window) }},
			{"WRITES/S", func(k keyCount) string { return fmt.Sprintf("%.0f", k.WriteRate) }},
			{"PEAK/S", func(k keyCount) string { return fmt.Sprintf("%.0f", k.PeakWriteRate) }},
			readRateColumn, sizeColumn, stateColumn, forColumn, ownerColumn,
		},
		"bytes": {
			{"BYTES", func(k keyCount) string { return byteSize(k.Bytes).String() }},
			{"THRESHOLD", func(k keyCount) string { return fmt.Sprintf("%s/%s", byteSize(k.BytesThreshold), k.Window) }},
			{"BYTES/S", func(k keyCount) string { return byteSize(k.ByteRate).String() }},
			{"PEAK/S", func(k keyCount) string { return byteSize(k.PeakByteRate).String() }},
			readRateColumn, sizeColumn, stateColumn, forColumn, ownerColumn,
		},
	}
)

type keyTable []keyCount

func keyCounts(keys []*pb.KeyCount) keyTable {
	list := make(keyTable, len(keys))
	for i, k := range keys {
		list[i] = newKeyCount(k)
	}
	return list
}

func (list keyTable) String() string { return list.text(columnsBy["reads"], "KEY") }

// text adds columns for limits if any key has one. The key is last, where a long
// one pushes no other column out of sight.
func (list keyTable) text(columns []column, keyTitle string) string {
	limits := slices.ContainsFunc(list, func(k keyCount) bool { return k.limited != nil })
	rows := make([]string, 1+len(list))
	for _, c := range columns {
		rows[0] += c.title + "\t"
	}
	rows[0] += ifElse(limits, "LIMIT\tREFUSED/S\t", "") + keyTitle
	for i, k := range list {
		var cells []string
		for _, c := range columns {
			cells = append(cells, c.cell(k))
		}
		if k.limited != nil {
			cells = append(cells, k.Limit, fmt.Sprintf("%.0f", k.RefusedRate))
		} else if limits {
			cells = append(cells, "-", "-")
		}
		rows[1+i] = strings.Join(append(cells, show.Key(k.raw())), "\t")
	}
	return table(rows...)
}

func ifElse(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
