// Package fuzztest speeds up fuzz targets that work on files.
package fuzztest

import (
	"flag"
	"os"
	"testing"
)

// SkipMinimizing turns minimizing off, unless -fuzzminimizetime was given. These targets use goroutines and the clock,
// so the same input does not give the same coverage twice. The fuzzer would spend its whole default minute trying to
// shrink each new input.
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
