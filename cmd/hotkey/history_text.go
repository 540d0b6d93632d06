package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/show"
)

const (
	dateAndTime = "Jan 02 15:04:05"
	// The widths of a curve and of a client's name in the table, and of a curve in detail.
	narrowCurve, narrowName, wideCurve = 10, 28, 60
)

type episodeTable []episode

// String puts the key last, where a long one pushes no other column out of sight.
func (list episodeTable) String() string {
	rows := []string{"START (" + time.Now().Format("MST") + ")\tLASTED\tPEAK\tCURVE\tREADS\tWRITES\tBUSIEST CLIENT\tKEY"}
	for _, e := range list {
		peak, rates := e.cause()
		busiest := "-"
		if len(e.Clients) > 0 {
			busiest = show.Key(show.Clip(e.Clients[0].Name, narrowName)) + " " + e.shareOf(e.Clients[0])
		}
		rows = append(rows, strings.Join([]string{
			e.Start.Local().Format(dateAndTime), e.lasted(), peak, show.Sparkline(rates, narrowCurve),
			show.Count(e.Reads), show.Count(e.Writes), busiest, show.Key(e.raw()),
		}, "\t"))
	}
	return table(rows...)
}

// cause returns the peak and the curve of a measure that reached its threshold.
func (e episode) cause() (peak string, rates []float32) {
	switch {
	case slices.Contains(e.Reached, "reads"):
		return show.Rate(e.PeakRate) + " reads/s", e.Curve.Reads
	case slices.Contains(e.Reached, "writes"):
		return show.Rate(e.PeakWriteRate) + " writes/s", e.Curve.Writes
	}
	return byteSize(e.PeakByteRate).String() + "/s", e.Curve.Bytes
}

func (e episode) lasted() string {
	if e.End == nil {
		return roundedDuration(time.Since(e.Start)).String() + " so far"
	}
	return roundedDuration(e.End.Sub(e.Start)).String()
}

func (e episode) shareOf(c clientCount) string { return show.Share(c.Reads+c.Writes, e.Reads+e.Writes) }

type episodeDetails []episode

func (list episodeDetails) String() string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = e.detail()
	}
	return strings.Join(texts, "\n")
}

func (e episode) detail() string {
	end := "still running"
	if e.End != nil {
		end = "to " + e.End.Local().Format(dateAndTime)
	}
	rows := []string{
		"Key\t" + show.Key(e.raw()),
		fmt.Sprintf("When\t%s, %s (%s)", e.Start.Local().Format(dateAndTime+" MST"), end, e.lasted()),
		"Why\tit reached the threshold for " + strings.Join(e.Reached, " and "),
		"Rule\t" + e.Rule.String(),
	}
	add := func(label, total, peak string, rates []float32) {
		rows = append(rows, fmt.Sprintf("%s\t%s, at most %s a second", label, total, peak))
		if len(rates) > 0 {
			rows = append(rows, "\t"+e.Curve.draw(rates))
		}
	}
	if e.Reads > 0 {
		add("Reads", show.Count(e.Reads), show.Rate(e.PeakRate), e.Curve.Reads)
		rows = append(rows, "Local\t"+show.Share(e.LocalReads, e.Reads)+" of the reads were served from clients' memory")
	}
	if e.Writes > 0 {
		add("Writes", show.Count(e.Writes), show.Rate(e.PeakWriteRate), e.Curve.Writes)
	}
	if e.Bytes > 0 {
		add("Bytes", byteSize(e.Bytes).String()+" read", byteSize(e.PeakByteRate).String(), e.Curve.Bytes)
	}
	if e.Size > 0 {
		rows = append(rows, "Size\t"+byteSize(e.Size).String()+" at most")
	}
	if e.Admitted+e.Refused > 0 {
		rows = append(rows, fmt.Sprintf("Limit\t%s admitted, %s refused", show.Count(e.Admitted), show.Count(e.Refused)))
	}
	return table(append(rows, e.clientRows()...)...)
}

func (e episode) clientRows() (rows []string) {
	if len(e.Clients) == 0 {
		return nil
	}
	clients := []string{"SHARE\tREADS\tWRITES\tNAME"}
	for _, c := range e.Clients {
		clients = append(clients, strings.Join([]string{e.shareOf(c), show.Count(c.Reads), show.Count(c.Writes), show.Key(c.Name)}, "\t"))
	}
	for line := range strings.Lines(table(clients...)) {
		rows = append(rows, "\t"+strings.TrimSuffix(line, "\n"))
	}
	rows[0] = "Clients" + rows[0]
	return rows
}

// draw puts a curve between the times of its two ends.
func (c curve) draw(rates []float32) string {
	end := c.Start.Add(time.Duration(c.Step) * time.Duration(len(rates)))
	return fmt.Sprintf("%s %s %s", c.Start.Local().Format(time.TimeOnly), show.Sparkline(rates, wideCurve), end.Local().Format(time.TimeOnly))
}
