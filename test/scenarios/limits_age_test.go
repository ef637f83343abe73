//go:build linux

package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

var recordTime = regexp.MustCompile(`"time":"[^"]*"`)

// remountAged makes all of history look this old.
func remountAged(t *testing.T, w *mounttest.Workspace, age time.Duration) {
	w.Unmount()
	then := time.Now().Add(-age)
	journals, err := filepath.Glob(w.Path(".dshfs/history/*.journal"))
	check(t, err)
	for _, journal := range journals {
		aged := recordTime.ReplaceAllString(readFile(t, journal), `"time":"`+then.Format(time.RFC3339Nano)+`"`)
		check(t, os.WriteFile(journal, resealed([]byte(aged)), 0o600))
		check(t, os.Chtimes(journal, then, then))
	}
	w.Mount()
}

func TestHistoryIsKeptUpToItsAge(t *testing.T) {
	t.Parallel()
	const maxAge = 30 * 24 * time.Hour
	w := capped(t, files{"f": "one\n"})
	w.Must(`v=$(dshfs stat f); echo two | dshfs run --as A -- dshfs write f --if-version $v; ! dshfs write f --if-version $v <<< refused`)

	remountAged(t, w, maxAge-time.Hour)
	equal(t, w.Must("dshfs show f"), "one\n")

	remountAged(t, w, maxAge+time.Hour)
	for _, command := range []string{"dshfs show f", "dshfs restore f"} {
		result := w.Run(command)
		equal(t, result.Code, 1)
		contains(t, result.Output, "no @1", "max_age")
	}
	contains(t, w.Must("dshfs conflicts"), "+refused")
	w.Agent("B").Refused("echo unread > f")
	w.Has("f", "two\n")
}
