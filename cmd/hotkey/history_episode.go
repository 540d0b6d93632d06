package main

import (
	"time"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type episode struct {
	jsonKey
	Start         time.Time     `json:"start"`
	End           *time.Time    `json:"end"` // nil while it is running
	Reached       []string      `json:"reached"`
	Reads         uint64        `json:"reads"`
	PeakRate      float64       `json:"peak_rate"`
	Writes        uint64        `json:"writes"`
	PeakWriteRate float64       `json:"peak_write_rate"`
	Bytes         uint64        `json:"bytes"`
	PeakByteRate  float64       `json:"peak_byte_rate"`
	Size          uint32        `json:"size"`
	LocalReads    uint64        `json:"local_reads"`
	Admitted      uint64        `json:"admitted"`
	Refused       uint64        `json:"refused"`
	Clients       []clientCount `json:"clients"`
	Rule          *rule         `json:"rule"`
	Curve         curve         `json:"curve"`
}

type curve struct {
	Start  time.Time `json:"start"`
	Step   duration  `json:"step"`
	Reads  []float32 `json:"reads,omitempty"`
	Writes []float32 `json:"writes,omitempty"`
	Bytes  []float32 `json:"bytes,omitempty"`
}

func newEpisode(e *pb.Episode) episode {
	c := e.GetCurve()
	converted := episode{
		jsonKey: keyOf(e), Start: e.GetStart().AsTime(), Reached: measureNames(e.GetReached()),
		Reads: e.GetReads(), PeakRate: e.GetPeakRate(), Writes: e.GetWrites(), PeakWriteRate: e.GetPeakWriteRate(),
		Bytes: e.GetBytes(), PeakByteRate: e.GetPeakByteRate(), Size: e.GetSize(), LocalReads: e.GetLocalReads(),
		Admitted: e.GetAdmitted(), Refused: e.GetRefused(), Clients: clientCounts(e.GetClients()), Rule: newRule(e.GetRule()),
		Curve: curve{c.GetStart().AsTime(), duration(c.GetStep().AsDuration()), c.GetReads(), c.GetWrites(), c.GetBytes()},
	}
	if e.GetEnd() != nil {
		converted.End = new(e.GetEnd().AsTime())
	}
	return converted
}

type clientCount struct {
	Name   string `json:"name"`
	Reads  uint64 `json:"reads"`
	Writes uint64 `json:"writes"`
}

func clientCounts(clients []*pb.ClientCount) []clientCount {
	list := make([]clientCount, len(clients))
	for i, c := range clients {
		list[i] = clientCount{c.GetName(), c.GetReads(), c.GetWrites()}
	}
	return list
}

func measureNames(measures []pb.Measure) []string {
	names := make([]string, len(measures))
	for i, measure := range measures {
		names[i] = enumName(measure)
	}
	return names
}
