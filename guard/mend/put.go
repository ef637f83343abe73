package mend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
)

// atOnce is how many files are written side by side: most of a write is waiting for the disk to sync.
const atOnce = 16

// repair is one file of a plan.
type repair struct {
	removes bool
	// content is asked for in its turn, since a plan can be larger than memory.
	content func() (report.Content, error)
	done    string // what to say afterwards
}

// putAll makes each repair, and goes on past one that fails.
func (m Mender) putAll(ctx context.Context, repairs []repair) (failures []error) {
	type write struct {
		over    identity.Version
		content history.Hash
	}
	var written sync.Map
	put := func(r repair) error {
		c, err := r.content()
		if err != nil {
			return err
		} else if r.removes || !c.Current.Exists() || !(c.Current.Mode | c.Mode).IsRegular() {
			return m.put(ctx, c)
		}
		// Hard links are one file, and a write to the first would make the others' plans stale.
		once, _ := written.LoadOrStore(write{c.Current.Version, history.Sum([]byte(c.Text.Content))}, sync.OnceValue(func() error { return m.put(ctx, c) }))
		return once.(func() error)()
	}
	// Removals come first, because one may make way for a folder.
	for _, removing := range []bool{true, false} {
		phase := slices.DeleteFunc(slices.Clone(repairs), func(r repair) bool { return r.removes != removing })
		for batch := range slices.Chunk(phase, atOnce) {
			errs := make([]error, len(batch))
			var all sync.WaitGroup
			for i, r := range batch {
				all.Go(func() { errs[i] = put(r) })
			}
			all.Wait()
			for i, err := range errs {
				if err != nil {
					failures = append(failures, err)
				} else {
					m.Say(batch[i].done)
				}
			}
		}
	}
	return failures
}

// put makes a file have this content, or removes it, unless it has changed since the plan was made.
func (m Mender) put(ctx context.Context, c report.Content) error {
	name := filepath.Join(m.Root, c.Path)
	if behindLink(name) {
		return fmt.Errorf("a link has taken the place of a folder of %s, and is not followed", m.Name(c.Path))
	}
	write := workspace.Write{Path: c.Path, Content: []byte(c.Text.Content), Mode: c.Mode, Intent: guard.Intent{Expect: c.Current, Undoes: c.Undoes}}
	link := c.Text.Exists && c.Mode&fs.ModeSymlink != 0
	if c.Current.Exists() && (!c.Text.Exists || link || c.Current.Mode&fs.ModeSymlink != 0) {
		if _, err := m.Apply(ctx, workspace.Write{Path: c.Path, Delete: true, Intent: write.Intent}); err != nil {
			return err
		}
		write.Intent.Expect = guard.Mark{}
	}
	if c.Text.Exists && !c.Current.Exists() {
		removeEmptyFolders(name)
	}
	switch {
	case link:
		return errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.Symlink(c.Text.Content, name))
	case c.Text.Exists:
		_, err := m.Apply(ctx, write)
		return err
	}
	return nil
}

func behindLink(name string) bool {
	dir := filepath.Dir(name)
	folder, err := identity.Resolve(dir, dir)
	return err == nil && folder.Key != dir
}

// removeEmptyFolders clears a file's place of the folders that removals have emptied.
func removeEmptyFolders(name string) {
	if info, err := os.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(name)
	for _, entry := range entries {
		removeEmptyFolders(filepath.Join(name, entry.Name()))
	}
	_ = syscall.Rmdir(name) // if it holds anything, the write says that it is in the way
}
