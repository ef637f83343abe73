//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// outcome is what became of an agent's save.
type outcome struct {
	refused bool
	// released is set if a fresh save was held, and passed after `dshfs why`.
	released bool
}

// story is the script that plays the edits. It takes all of them through each step together, so that they share the
// pauses. File N of the folders base, theirs and mine is edit N. With hooks, the folders read and reread have what the
// hook reports after each of the two reads. It prints "N refused" and "N released".
const story = `set -e
unset DSHFS_ACTOR
cp -r base work; cd work
git init -q; git add -A; git -c user.name=replay -c user.email=replay@example.com commit -qm base; cd ..
dshfs mount work > /dev/null
trap 'cd /; dshfs unmount "$0/work"' EXIT
cd work
dshfs run --as agent -- bash -c '
	report() { [ ! -e ../$1 ] || dshfs hook pi < ../$1; }
	for f in *; do cat $f; report read/$f; done > /dev/null
	sleep 2.1
	DSHFS_ACTOR=user setsid -w bash -c "for f in *; do cp ../theirs/\$f \$f; done"
	for f in *; do head -1 $f; report reread/$f; done > /dev/null
	sleep 2.1
	save() {
		if (($1 % 2)); then cp ../mine/$1 $1; else cp ../mine/$1 new$1 && mv new$1 $1; fi 2> /dev/null
		cmp -s ../mine/$1 $1
	}
	for f in *; do
		save $f && continue
		cmp ../theirs/$f $f >&2 || exit
		echo $f refused
		[ -e ../fresh/$f ] && dshfs why $f > /dev/null && save $f && echo $f released
	done
	exit 0'`

func play(ctx context.Context, dshfs string, edits []edit, hooks bool) ([]outcome, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "dshfs-replay-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(writeCases(dir, edits, hooks), install(ctx, dshfs, filepath.Join(dir, "dshfs"))); err != nil {
		return nil, err
	}
	// Not under ctx: an interrupt reaches the shell too, which must get to unmount.
	cmd := exec.Command("bash", "-c", story, dir)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
	cmd.Stderr = os.Stderr
	report, err := cmd.Output()
	outcomes := make([]outcome, len(edits))
	for line := range strings.Lines(string(report)) {
		var i int
		var what string
		if _, err := fmt.Sscan(line, &i, &what); err != nil {
			return nil, fmt.Errorf("unexpected output %q", line)
		}
		outcomes[i] = outcome{refused: true, released: what == "released"}
	}
	return outcomes, err
}

func writeCases(dir string, edits []edit, hooks bool) error {
	var errs []error
	for i, e := range edits {
		texts := map[string]string{"base": e.base, "theirs": e.theirs, "mine": e.mine}
		if e.kind == fresh {
			texts["fresh"] = ""
		}
		if hooks {
			// A fresh save's model has been shown the file as it is. A stale save's has seen only the first line.
			shown, _, _ := strings.Cut(e.theirs, "\n")
			if e.kind == fresh {
				shown = e.theirs
			} else if !strings.HasPrefix(e.base, shown+"\n") {
				shown = "" // that would show the change
			}
			texts["read"], texts["reread"] = readPayload(dir, i, e.base), readPayload(dir, i, shown)
		}
		for folder, text := range texts {
			folder = filepath.Join(dir, folder)
			errs = append(errs, os.MkdirAll(folder, 0o755))
			errs = append(errs, os.WriteFile(filepath.Join(folder, strconv.Itoa(i)), []byte(text), 0o644))
		}
	}
	return errors.Join(errs...)
}

// readPayload is what a plugin reports after a tool has shown a text of an edit's file, with line numbers.
func readPayload(dir string, edit int, text string) string {
	var output strings.Builder
	for i, line := range strings.Split(text, "\n") {
		fmt.Fprintf(&output, "%d: %s\n", i+1, line)
	}
	input := map[string]string{"path": strconv.Itoa(edit)}
	use := map[string]any{"tool": "read", "input": input, "output": output.String()}
	payload, _ := json.Marshal(map[string]any{
		"kind": "after", "session": "replay", "dir": filepath.Join(dir, "work"), "uses": []any{use},
	})
	return string(payload)
}

func install(ctx context.Context, dshfs, target string) error {
	if dshfs != "" {
		program, err := filepath.Abs(dshfs)
		return errors.Join(err, os.Symlink(program, target))
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", target, "github.com/dshfs/dshfs/cmd/dshfs")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building dshfs: %w\n%s", err, output)
	}
	return nil
}
