//go:build linux

package scenarios

import (
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// testdata/format-1 is as 618b0ce left a workspace, with .dshfs named state. A terminal had read
// f and g, then A and B changed f, A made and removed a file, and a save of C's was refused.
func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, files{".dshfs.yaml": "history: {max_age: 36500d}\n"})
	check(t, os.CopyFS(w.Dir, os.DirFS("testdata/format-1")))
	w.Must("mv state .dshfs; chmod 700 .dshfs")

	// Observations hold for one boot and one process, so this terminal stands in for that one.
	terminal := w.Terminal()
	now := strings.Fields(terminal.Must("cat /proc/sys/kernel/random/boot_id; cut -d ' ' -f 1,22 /proc/$$/stat; cd /"))
	standIn := strings.NewReplacer("dbd952b2-5ae6-4838-b75a-58df15533a21", now[0], "606 594562", now[1]+" "+now[2])
	w.Write(".dshfs/observations", string(resealed([]byte(standIn.Replace(w.Read(".dshfs/observations"))))))
	w.Mount()
	terminal.Must("cd " + w.Dir + "; echo current > g")
	terminal.Refused("echo stale > f")

	contains(t, w.Must("dshfs log"), "refused f", "B (sed)", "deleted moved", "renamed n to moved", "added to f")
	equal(t, w.Must("dshfs show f@3; dshfs show moved"), numberedLines(9)+"new\n")
	equal(t, workOf(w, "A")+workOf(w, "B"), "-line 2\n+by A\n+appended by A\n-line 6\n+by B\n")
	w.Must("dshfs resolve f@44971051")
	w.Has("f", edited(numberedLines(9), "line 2", "by A", "line 4", "refused", "line 6", "by B")+"appended by A\n")
}
