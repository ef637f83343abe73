//go:build linux

package scenarios

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

type files = map[string]string

var (
	mounted  = mounttest.Mounted
	contains = mounttest.Contains
	need     = mounttest.Need
)

// pause is long enough that the guard no longer takes a read for part of the save that follows it.
const pause = "sleep 2.1"

// numberedLines returns "line 1" to "line n".
func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

// edited returns text with pairs of lines replaced.
func edited(text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		text = strings.Replace(text, pairs[i]+"\n", pairs[i+1]+"\n", 1)
	}
	return text
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%v\nwant\n%v", got, want)
	}
}

// dirty asserts exactly which files differ from HEAD, and so also that no temporary file is left.
func dirty(w *mounttest.Workspace, want string) {
	w.T.Helper()
	equal(w.T, w.Must("git status --porcelain --ignored"), want)
}

func noRefusals(w *mounttest.Workspace) {
	w.T.Helper()
	equal(w.T, w.Must("dshfs why"), "No write has been refused.\n")
}
