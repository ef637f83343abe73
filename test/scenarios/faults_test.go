//go:build linux

package scenarios

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

var faults = []fault{
	{name: "EIO", errno: syscall.EIO},
	{name: "ENOSPC", errno: syscall.ENOSPC},
	{name: "a short write", errno: syscall.ENOSPC, short: true},
	{name: "lasting EIO", errno: syscall.EIO, lasts: true},
}

// faultyStep is a way to change the file $f from the content $old to $new.
type faultyStep struct {
	name, prepare, script string
	// direct steps also work without a mount.
	direct bool
	// removes says that it leaves no file, and creates that it finds none.
	removes, creates bool
}

const casWrite = `dshfs write $f --if-version $(dshfs stat $f) <<< $new`

var faultySteps = []faultyStep{
	{name: "truncate", script: `echo $new > $f`},
	{name: "fsync", script: `dd of=$f conv=fsync status=none <<< $new`},
	{name: "rename", script: `echo $new > $f.tmp && mv $f.tmp $f`},
	{name: "remove", script: `rm $f`, removes: true},
	{name: "hard link", prepare: `ln $f $f.link`, script: `echo $new > $f`},
	{name: "write", script: casWrite, direct: true},
	{name: "write a hard link", prepare: `ln $f $f.link`, script: casWrite, direct: true},
	{name: "write a new file", prepare: `rm $f`, script: `dshfs write $f --if-absent <<< $new`, direct: true, creates: true},
}

// TestEachDiskStepFails gives each step one of the faults, or all of them if DSHFS_ALL_FAULTS is set.
func TestEachDiskStepFails(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for _, mount := range []bool{true, false} {
		for i, step := range faultySteps {
			if !mount && !step.direct {
				continue
			}
			t.Run(fmt.Sprintf("%s, mounted %t", step.name, mount), func(t *testing.T) {
				t.Parallel()
				failEachStep(t, step, mount, i)
			})
		}
	}
}

func failEachStep(t *testing.T, step faultyStep, mount bool, turn int) {
	w := mounttest.Repo(t, nil)
	w.Warns = true
	shell := w.Shell("-C", "/", "bash")
	disk := onBadDisk(w)
	if mount {
		w.Mount()
	}
	defer shell.Close()
	shell.Must("cd " + w.Dir)
	var failed []string
	owed := map[string]string{} // saves that were acknowledged, and are not in their files
	for n, struck := 0, true; struck; n++ {
		for i, fault := range faults {
			if os.Getenv("DSHFS_ALL_FAULTS") == "" && (n+turn)%len(faults) != i {
				continue
			}
			file := fmt.Sprint("f", n, "-", i)
			before, after := "the-old-content-of-"+file+"\n", "NEW-CONTENT-FOR-"+file+"\n"
			shell.Must(fmt.Sprintf("f=%s old=%snew=%secho $old > $f; %s\ndshfs stat $f || true", file, before, after, step.prepare))

			disk.arm(fault, n)
			result := shell.Run(step.script)
			shell.Run("dshfs stat $f") // waits for the end of the save
			at := disk.repair()
			struck = at != ""
			if !struck {
				equal(t, result.Code, 0)
			} else {
				failed = append(failed, at)
			}

			if step.creates {
				before = ""
			} else if step.removes {
				after = ""
			}
			data, _ := os.ReadFile(w.Path("../backing/" + file))
			problem := func(format string, args ...any) {
				t.Errorf("%s at step %d (%s), exit code %d: %s", fault.name, n, at, result.Code, fmt.Sprintf(format, args...))
			}
			// A copy into a hard-linked file cannot be taken back on a disk that takes no more writes.
			beyondHelp := fault.lasts && strings.Contains(step.name, "hard link")
			switch content := string(data); {
			case content != before && content != after && !beyondHelp:
				problem("the file is torn: %q", content)
			case content == before && result.Code == 0:
				owed[after] = fmt.Sprintf("%s at step %d (%s)", fault.name, n, at)
			case shell.Run("cat $f 2> /dev/null").Output != content:
				problem("the mount does not show the file's content")
			}
			later := shell.Run(`if [ -e $f ]; then is="--if-version $(dshfs stat $f)"; else is=--if-absent; fi
				DSHFS_ACTOR=later dshfs write $f $is <<< afterwards > /dev/null && dshfs log -p $f`)
			if later.Code != 0 || !strings.Contains(later.Output, "later") || !strings.Contains(later.Output, "+afterwards") {
				problem("a later change is not recorded:\n%s", later.Output)
			} else if !strings.Contains(later.Output, "-"+before) && !beyondHelp && (mount || !fault.lasts) {
				problem("history lacks the old content")
			}
		}
	}
	shell.Must("cd /")
	w.Unmount()
	conflicts := shell.Must("dshfs conflicts " + w.Dir)
	for content, cause := range owed {
		if !strings.Contains(conflicts, content) {
			t.Errorf("%s: an acknowledged save is lost", cause)
		}
	}
	t.Log(len(failed), "faults, at", slices.Compact(slices.Clone(failed)))
	if !slices.Contains(failed, "write") {
		t.Error("no write was failed")
	}
}
