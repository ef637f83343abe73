//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// workspace is a repository with a history and uncommitted changes, beside a copy that dshfs has never seen.
// Its folder also has lists of paths, which the scripts read: ../all, ../by-A and ../by-B.
type workspace struct {
	*bench
	guarded, plain string
	files, changed int
}

// The scripts that make the uncommitted changes. B changes every third of A's files, in other lines.
const (
	editAsA = `dshfs run --as A -- xargs -a ../by-A sed -i '10s/$/ by A/' 2> /dev/null; `
	editAsB = `dshfs run --as B -- xargs -a ../by-B sed -i '90s/$/ by B/' 2> /dev/null; `
)

// prepare makes a workspace of this size, unless an earlier run has kept one.
func (b *bench) prepare(files, changed int) (*workspace, error) {
	if files < 100 || changed < 1 || changed > files {
		return nil, errors.New("it takes at least 100 files, of which at least one is changed")
	}
	dir := b.path(fmt.Sprint(files, "-", changed))
	w := &workspace{b, filepath.Join(dir, "guarded"), filepath.Join(dir, "plain"), files, changed}
	ready := filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return w, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := writeFiles(dir, w.contents()); err != nil {
		return nil, err
	}
	// git rereads the files that are as new as its index, which those of a real checkout are not.
	const commitAll = `sleep 1; git add -A; git commit -qm "$1"; `
	if _, err := b.sh(w.guarded, `git init -q; git config gc.auto 0; `+commitAll, "start"); err != nil {
		return nil, err
	}
	err := b.mounted(w.guarded, func() error {
		const recordEach = `dshfs run --as earlier -- sh -c 'while read f; do echo "// more" >> $f; done < ../all'; `
		const copyToPlain = `git gc -q; git clone -q . ../plain; sleep 1; git -C ../plain status; `
		_, err := b.sh(w.guarded, recordEach+commitAll+copyToPlain+editAsA+editAsB, "earlier work")
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := b.sh(w.plain, editAsA+editAsB); err != nil {
		return nil, err
	}
	return w, os.WriteFile(ready, nil, 0o644)
}

// contents returns the files to start with. Each of the 100 folders in src has subfolders of 10 files.
func (w *workspace) contents() map[string]string {
	files := map[string]string{"guarded/.gitignore": "node_modules\n.env\n", "guarded/.env": "KEY=1\n"}
	var all []string
	for i := range w.files {
		name := fmt.Sprintf("src/%d/%d/%d.js", i*100/w.files, i/10, i)
		var text strings.Builder
		for line := range 100 {
			fmt.Fprintf(&text, "export const value%d = compute(%d, %d)\n", line, i, line)
		}
		files["guarded/"+name] = text.String()
		files[fmt.Sprintf("guarded/node_modules/%d/%d.js", i%100, i%1000)] = ""
		all = append(all, name)
	}
	files["all"] = strings.Join(all, "\n") + "\n"
	for i := range w.changed {
		line := all[i*w.files/w.changed] + "\n"
		files["by-A"] += line
		if i%3 == 0 {
			files["by-B"] += line
		}
	}
	return files
}

// measure returns a row's two cells for this workspace.
func (w *workspace) measure(r row) (cells string, err error) {
	var own, git string
	timeOwn := func() (err error) {
		own, err = w.median(w.guarded, r.dshfs)
		return err
	}
	if r.unmounted {
		err = timeOwn()
	} else {
		err = w.mounted(w.guarded, timeOwn)
	}
	if err == nil && r.git.timed != nil {
		git, err = w.median(w.plain, r.git)
	}
	return fmt.Sprintf(" %s | %s |", own, git), err
}

// median runs a trial in dir, and returns its milliseconds. An untimed first round fills the caches.
func (w *workspace) median(dir string, t trial) (string, error) {
	var times []float64
	for range 1 + w.rounds*max(1, t.repeats) {
		if _, err := w.sh(dir, t.before); err != nil {
			return "", err
		}
		began := time.Now()
		output, err := t.timed(w, dir)
		times = append(times, time.Since(began).Seconds()*1000)
		if err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
		if !strings.Contains(output, t.prints) || t.prints == "" && output != "" {
			return "", fmt.Errorf("it should print %q, but printed %.500q", t.prints, output)
		}
		lastLine := output[strings.LastIndex(strings.TrimSpace(output), "\n")+1:]
		if _, err := w.sh(dir, t.after, lastLine); err != nil {
			return "", err
		}
	}
	ms := median(times[1:])
	if ms < 10 {
		return fmt.Sprintf("%.1f", ms), nil
	}
	return fmt.Sprintf("%.0f", ms), nil
}
