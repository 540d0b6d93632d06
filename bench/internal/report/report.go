// Package report collects the figures of a run and prints them as Markdown.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Line compares one of our figures with a peer's, if it names a peer.
type Line struct {
	Work, Unit string
	Ours       float64
	Peer       string
	Theirs     float64
	Target     Target // none for a line that is there for orientation
}

// Table is a table of its own, after the comparison.
type Table struct {
	Title, Method string
	Header        []string
	Rows          [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Report is the outcome of some rows.
type Report struct {
	Lines  []Line
	Tables []Table
	Notes  []string
}

// Compare appends lines to the comparison.
func (r *Report) Compare(lines ...Line) { r.Lines = append(r.Lines, lines...) }

// Also appends a table, or its rows to an earlier table of the same title.
func (r *Report) Also(table Table) {
	if i := slices.IndexFunc(r.Tables, func(t Table) bool { return t.Title == table.Title }); i >= 0 {
		r.Tables[i].Rows = append(r.Tables[i].Rows, table.Rows...)
	} else {
		r.Tables = append(r.Tables, table)
	}
}

// Notef appends a remark, which is printed below the comparison.
func (r *Report) Notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Markdown returns the comparison, the notes and then the other tables.
func (r *Report) Markdown() string {
	var out strings.Builder
	if len(r.Lines) > 0 {
		comparison := Table{Header: []string{"Work", "hotkey", "Peer", "Peer's figure", "hotkey ÷ peer", "Target", "Result"}}
		for _, line := range r.Lines {
			comparison.Add(line.cells()...)
		}
		comparison.write(&out)
	}
	if len(r.Notes) > 0 {
		fmt.Fprintf(&out, "\n- %s\n", strings.Join(r.Notes, "\n- "))
	}
	for _, table := range r.Tables {
		fmt.Fprintf(&out, "\n### %s\n\n%s\n", table.Title, table.Method)
		table.write(&out)
	}
	return out.String()
}

func (l Line) cells() []string {
	var theirs, ratio, result string
	if l.Peer != "" {
		theirs, ratio = Figure(l.Theirs, l.Unit), Number(l.Ours/l.Theirs)
	}
	if l.Target.met != nil {
		result = Verdict(l.Target.met(l.Ours, l.Theirs))
	}
	return []string{l.Work, Figure(l.Ours, l.Unit), l.Peer, theirs, ratio, l.Target.text, result}
}

func (t Table) write(out *strings.Builder) {
	out.WriteString("\n")
	for _, cells := range append([][]string{t.Header, slices.Repeat([]string{"---"}, len(t.Header))}, t.Rows...) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
	}
}

// Verdict says whether a target was met.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// Count spells a whole number.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Number spells three significant digits, or all those before the point.
func Number(x float64) string {
	if size := math.Abs(x); size >= 100 && size < math.MaxInt64 {
		return Count(int(math.Round(x)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Figure spells a number with its unit.
func Figure(x float64, unit string) string { return strings.TrimSpace(Number(x) + " " + unit) }
