package text

import (
	"fmt"
	"strings"
	"testing"
)

// The rate must not fall with the size.
func BenchmarkBreakingUpOneLongLine(b *testing.B) {
	for _, matches := range []int{1e4, 1e5, 1e6} {
		line := strings.Repeat(`{"a":1},`, matches)
		b.Run(fmt.Sprint(matches), func(b *testing.B) {
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				if _, err := (Edit{Old: "},", New: "},\n", All: true}).apply(line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
