package team

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// recentChanges is how far back in the journal a teammate's shell commands are looked for.
const recentChanges = 500

// workplace is the team's workspace. It is mounted, compared and committed by the dshfs
// program, so that dsh need not link a FUSE server.
type workplace struct {
	root, dir string
	program   string
	gitDir    string // if there are commits to make
	warn      func(string)
	unmount   func() error // nil unless this team mounted it
	held      *os.File     // keeps another team from unmounting it
}

func enter(dir string, o Options) (*workplace, error) {
	place, _ := workspace.Locate(dir)
	w := &workplace{root: place.Root, dir: dir, warn: o.Launch.Warn}
	if place.Loose {
		w.root = dir
	}
	var err error
	if w.program, err = findDshfs(); err != nil {
		return nil, err
	}
	if o.Commit {
		if w.gitDir, err = w.run("git", "rev-parse", "--path-format=absolute", "--git-common-dir"); err != nil {
			return nil, fmt.Errorf("nothing could be committed here: %w", err)
		}
	}
	if !place.Mounted() && !o.NoMount {
		w.unmount, err = mount(w.program, w.root)
		// Another team may have mounted it in the meantime.
		if _, mounted := workspace.MountAt(w.root); !mounted {
			return nil, fmt.Errorf("cannot mount %s (%w). With --no-mount the team runs anyway, but its shell commands are not guarded", w.root, err)
		}
	}
	if w.held, err = os.Open(w.root); err != nil {
		w.leave()
	}
	return w, err
}

func findDshfs() (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "dshfs")); err == nil {
			return beside, nil
		}
	}
	program, err := exec.LookPath("dshfs")
	if err != nil {
		return "", errors.New("a team needs the dshfs program, beside dsh or on PATH")
	}
	return program, nil
}

func (w *workplace) run(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.root
	return outputOf(cmd)
}

func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	return strings.TrimSpace(string(output)), complaint(err, &stderr)
}

// complaint words a program's failure as the program did.
func complaint(err error, stderr *bytes.Buffer) error {
	if err == nil {
		return nil
	}
	return errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "dshfs: "), err.Error()))
}

func (w *workplace) leave() {
	w.held.Close()
	if w.unmount == nil {
		return
	}
	if err := w.unmount(); err != nil {
		w.warn(fmt.Sprintf("the workspace stays mounted until `dshfs unmount`: %v", err))
	}
}

// changedSince lists the files that each actor has lately changed through the mount, if there is one.
func (w *workplace) changedSince(since time.Time) map[string][]string {
	place, mounted := workspace.MountAt(w.root)
	if !mounted {
		return nil
	}
	ws := workspace.Open(place, identity.Label{})
	defer ws.Close()
	entries, _ := workspace.Log.Do(ws, report.LogQuery{Path: ".", Limit: recentChanges}) // the agents' own logs still name most
	changed := map[string][]string{}
	for _, entry := range slices.Backward(entries) {
		if actor := string(entry.Actor); entry.Time.After(since) && entry.Code == "" {
			changed[actor] = including(changed[actor], tool.Display(w.dir, filepath.Join(w.root, entry.Path)))
		}
	}
	return changed
}

func (w *workplace) addDiffs(statuses []Status) (failure error) {
	_, mounted := workspace.MountAt(w.root)
	if _, err := os.Stat(filepath.Join(w.root, history.Dir)); err != nil && !mounted {
		return nil // no history was kept
	}
	for i := range statuses {
		s := &statuses[i]
		for _, actor := range s.actors() {
			var changes []Change
			output, err := w.run(w.program, "diff", "--json", "--by="+actor)
			if err == nil {
				err = json.Unmarshal([]byte(output), &changes)
			}
			if err != nil {
				failure = errors.Join(failure, fmt.Errorf("no diff for %s: %w", actor, err))
			}
			for _, change := range changes {
				change.Actor = actor
				s.Changes = append(s.Changes, change)
			}
		}
	}
	return failure
}
