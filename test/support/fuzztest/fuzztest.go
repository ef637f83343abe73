// Package fuzztest keeps fuzz targets fast that work on files.
package fuzztest

import (
	"flag"
	"os"
	"testing"
)

// SkipMinimizing turns minimizing off, unless it was asked for. Coverage that depends on
// goroutines and the clock does not repeat, so each new input would use up the default minute.
func SkipMinimizing(f *testing.F) {
	const name = "test.fuzzminimizetime"
	asked := false
	flag.Visit(func(set *flag.Flag) { asked = asked || set.Name == name })
	if asked {
		return
	}
	if err := flag.Set(name, "0s"); err != nil {
		f.Fatal(err)
	}
}

// TempDir is t.TempDir, but in memory where that can be had, so that no run waits for a sync.
func TempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "dshfs-fuzz-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
