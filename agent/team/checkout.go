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

// checkout is the team's workspace. It is mounted, compared and committed by the dshfs
// program, so that dsh need not link a FUSE server.
type checkout struct {
	root, dir string
	program   string
	gitDir    string // if there are commits to make
	warn      func(string)
	unmount   func() error // nil unless this team mounted it
	held      *os.File     // the open root keeps the mount busy, so that another team cannot unmount it
}

// openCheckout finds the workspace that holds dir, and mounts it if need be.
func openCheckout(dir string, o Options) (*checkout, error) {
	place, _ := workspace.Locate(dir)
	w := &checkout{root: place.Root, dir: dir, warn: o.Launch.Warn}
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
			return nil, fmt.Errorf("cannot mount %s (%w). "+
				"With --no-mount the team runs anyway, but its shell commands are not guarded", w.root, err)
		}
	}
	if w.held, err = os.Open(w.root); err != nil {
		w.close()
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

// run returns what a program prints when it runs in the workspace's root.
func (w *checkout) run(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.root
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	return strings.TrimSpace(string(output)), commandError(err, &stderr)
}

// commandError turns a program's failure into the message that it printed, if it printed one.
func commandError(err error, stderr *bytes.Buffer) error {
	if err == nil {
		return nil
	}
	return errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "dshfs: "), err.Error()))
}

func (w *checkout) close() {
	w.held.Close()
	if w.unmount == nil {
		return
	}
	if err := w.unmount(); err != nil {
		w.warn(fmt.Sprintf("the workspace stays mounted until `dshfs unmount`: %v", err))
	}
}

// changedSince lists the files that each actor has lately changed through the mount, if there is one.
func (w *checkout) changedSince(since time.Time) map[string][]string {
	place, mounted := workspace.MountAt(w.root)
	if !mounted {
		return nil
	}
	ws := workspace.Open(place, identity.Label{})
	defer ws.Close()
	// An error is ignored, since the agents' own logs still name most of the files.
	entries, _ := workspace.Log.Do(ws, report.LogQuery{Path: ".", Limit: recentChanges})
	changed := map[string][]string{}
	for _, entry := range slices.Backward(entries) {
		if actor := string(entry.Actor); entry.Time.After(since) && entry.Code == "" {
			changed[actor] = including(changed[actor], tool.Display(w.dir, filepath.Join(w.root, entry.Path)))
		}
	}
	return changed
}

func (w *checkout) addDiffs(statuses []Status) (failure error) {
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
