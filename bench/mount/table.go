//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// table prints Markdown as the rows come in. Column 0 is the disk, 1 is dshfs, and the rest are peers.
type table struct{ gains []float64 }

func newTable(subjects []*subject) *table {
	fmt.Print("| ms ")
	for _, s := range subjects {
		fmt.Print("| ", s.name, " ")
	}
	fmt.Println("| dshfs daemon CPU | dshfs / disk | best peer / dshfs |")
	fmt.Println("|---" + strings.Repeat("|--:", len(subjects)+3) + "|")
	return &table{}
}

func (t *table) row(name string, samples []sample) {
	fmt.Print("| ", name, " ")
	var medians []time.Duration
	for _, s := range samples {
		medians = append(medians, s.took)
		fmt.Printf("| %.0f ", milliseconds(s.took))
	}
	fmt.Printf("| %.0f | %.2f |", milliseconds(samples[1].daemonCPU), float64(medians[1])/float64(medians[0]))
	if len(medians) > 2 {
		gain := float64(slices.Min(medians[2:])) / float64(medians[1])
		t.gains = append(t.gains, gain)
		fmt.Printf(" %.2f", gain)
	}
	fmt.Println(" |")
}

func (t *table) end() {
	sum := 0.0
	for _, gain := range t.gains {
		sum += math.Log(gain)
	}
	if len(t.gains) > 0 {
		fmt.Printf("\nBest peer / dshfs, geometric mean: %.2f\n", math.Exp(sum/float64(len(t.gains))))
	}
}
