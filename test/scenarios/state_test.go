//go:build linux

package scenarios

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/test/support/fuzztest"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// busyWorkspace returns the files of a workspace, state included, as a crash in the middle of two saves would leave them.
func busyWorkspace(t testing.TB) map[string][]byte {
	w := mounttest.Folder(t, files{"f": numberedLines(9), "d/g": "g\n"})
	check(t, os.Mkdir(w.Path("../mnt"), 0o755))
	stale, a := w.MountAt(w.Path("../mnt")).Terminal(), w.Agent("A")
	defer w.Unmount()
	defer stale.Close()
	defer a.Close()
	stale.Must("cd ../mnt; cat f")
	a.Must(`cd ../mnt; v=$(dshfs stat f); sed -i s/2/two/ f; echo more >> f; mv d e; rm -r e; ln -s f link
		echo refused | dshfs write f --if-version $v; exec 3> f 4> new; echo half >&3`)
	all := map[string][]byte{}
	check(t, fs.WalkDir(os.DirFS(w.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all[name], _ = os.ReadFile(w.Path(name))
		}
		return err
	}))
	return all
}

// resealed mends the checksum of each line, so that damage reaches what parses the payload.
func resealed(data []byte) (out []byte) {
	for line := range bytes.Lines(data) {
		if payload, whole := bytes.CutSuffix(line, []byte("\n")); whole && len(payload) > 8 && payload[8] == '\t' {
			out = history.AppendLine(out, payload[9:])
		} else {
			out = append(out, line...)
		}
	}
	return out
}

// FuzzStateFolder damages one file of .dshfs. The workspace must still open, answer, and record.
func FuzzStateFolder(f *testing.F) {
	fuzztest.SkipMinimizing(f)
	original := busyWorkspace(f)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(original)), func(name string) bool {
		// Another format is refused on purpose.
		return name[0] != '.' || filepath.Base(name) == "format" || len(original[name]) == 0
	})
	for i := range uint8(len(names)) {
		f.Add(i, uint16(33), uint16(11), bytes.Repeat([]byte{0xff}, 11), false)
		f.Add(i, uint16(150), uint16(60_000), []byte{}, false)
		f.Add(i, uint16(70), uint16(1), []byte("/../"), true)
	}
	f.Fuzz(func(t *testing.T, which uint8, at, cut uint16, insert []byte, reseal bool) {
		dir := fuzztest.TempDir(t)
		for name, data := range original {
			if name == names[int(which)%len(names)] {
				start := int(at) % (len(data) + 1)
				data = slices.Concat(data[:start], insert, data[min(start+int(cut), len(data)):])
				if reseal {
					data = resealed(data)
				}
			}
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		g, err := guard.Open(dir, guard.Options{})
		check(t, err)
		defer g.Close()
		check(t, g.Resume())
		w, err := g.Caller(os.Getpid(), true)
		check(t, err)

		_, err = report.Conflicts(g, ".")
		check(t, err)
		_, err = report.Log(g, report.LogQuery{Path: ".", Diffs: true})
		check(t, err)
		_, _ = report.PlanRecover(g, report.LossQuery{Path: "."})
		for _, path := range []string{"f", "e/g", "new"} {
			g.Why(w, path)
			_, _ = report.Blame(g, report.BlameQuery{Path: path})
			_, _ = report.Log(g, report.LogQuery{Path: path, Diffs: true})
			_, _ = report.Show(g, report.Reference{Path: path, Number: 2})
		}
		for _, use := range []report.Use{report.ForDiff, report.ForUndo, report.ForCommit} {
			_, _ = report.Shares(g, report.ShareQuery{Actor: "A", Use: use, Paths: []string{"./"}})
		}

		before := readFile(t, dir+"/f")
		_, err = g.Put(w, "f", []byte("later\n"), 0, guard.Overwrite())
		check(t, err)
		replaced, err := report.Show(g, report.Reference{Path: "f", Number: 1})
		check(t, err)
		equal(t, replaced.Text.Content, before)
	})
}
