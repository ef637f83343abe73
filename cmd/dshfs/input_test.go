package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/dshfs/dshfs/publish"
)

const testLimit = 8 << 20

func piped(t *testing.T, content []byte) *os.File {
	input, output, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = output.Write(content)
		output.Close()
	}()
	return input
}

func redirected(t *testing.T, content []byte) *os.File {
	name := filepath.Join(t.TempDir(), "input")
	writeErr := os.WriteFile(name, content, 0o600)
	input, err := os.Open(name)
	if err = errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	return input
}

func TestInputIsReadUpToItsLimit(t *testing.T) {
	content := make([]byte, testLimit)
	rand.Read(content)
	for _, open := range []func(*testing.T, []byte) *os.File{piped, redirected} {
		for _, size := range []int{0, 1, inputPiece + 1, testLimit} {
			input := open(t, content[:size])
			got, err := readWithin(input, testLimit)
			input.Close()
			if err != nil || !bytes.Equal(got, content[:size]) {
				t.Errorf("%s: got %d bytes of %d, %v", input.Name(), len(got), size, err)
			}
		}
	}
}

func TestPipeOverTheLimitTakesNoMoreMemoryThanThat(t *testing.T) {
	input := piped(t, make([]byte, testLimit+1))
	defer input.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readWithin(input, testLimit)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, publish.ErrTooLarge) || used > testLimit+inputPiece/2 {
		t.Fatalf("it used %d bytes, and returned %v", used, err)
	}
}
