//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// table collects samples, and prints each cell's median. Rows and columns come in the order of their first sample.
type table struct {
	title         string
	ratio         bool // end each row with its second cell over its first
	rows, columns []string
	samples       map[[2]string][]float64
}

func newTable(title string) *table { return &table{title: title, samples: map[[2]string][]float64{}} }

func (t *table) withRatio() *table {
	t.ratio = true
	return t
}

func (t *table) add(row, column string, value float64) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	cell := [2]string{row, column}
	t.samples[cell] = append(t.samples[cell], value)
}

// time adds a duration, in milliseconds.
func (t *table) time(row, column string, d time.Duration) {
	t.add(row, column, float64(d)/float64(time.Millisecond))
}

func (t *table) String() string {
	head := []string{t.title}
	for _, column := range t.columns {
		head = append(head, cmp.Or(column, "Median"))
	}
	if t.ratio {
		head = append(head, "Ratio")
	}
	text := "| " + strings.Join(head, " | ") + " |\n" + strings.Repeat("|---", len(head)) + "|\n"
	for _, row := range t.rows {
		text += "| " + strings.ReplaceAll(row, "|", `\|`) + " |"
		var medians []float64
		for _, column := range t.columns {
			if values := slices.Sorted(slices.Values(t.samples[[2]string{row, column}])); values != nil {
				medians = append(medians, values[len(values)/2])
				text += " " + figure(values[len(values)/2])
			}
			text += " |"
		}
		if t.ratio {
			text += " " + figure(medians[1]/medians[0]) + " |"
		}
		text += "\n"
	}
	return text
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
