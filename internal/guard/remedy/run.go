package remedy

import (
	"cmp"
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
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// parallelWrites is how many files are written at once. Most of a write is waiting for the disk to sync.
const parallelWrites = 16

// execution is one operation under way.
type execution struct {
	Service
	op  history.Operation
	did history.Effects
	// linked makes the hard links of one file share one write. After a write through the first name, a second write
	// would be refused, since the file is no longer as its repair expects.
	linked sync.Map
}

// run makes a plan's changes, and stops at the first that fails. It returns what it did.
func (s Service) run(ctx context.Context, op history.Operation, p *Plan) (history.Effects, error) {
	e := &execution{Service: s, op: op}
	var removals, writes [][]report.Repair
	for _, file := range p.byFile() {
		if file[len(file)-1].Want.Exists() {
			writes = append(writes, file)
		} else {
			removals = append(removals, file)
		}
	}
	// The order matters: a removed file may make way for a folder, and a removed folder for a file.
	for _, step := range []func() error{
		func() error { return e.repairAll(ctx, removals) },
		func() error { e.clearFolders(p.Clear); return nil },
		func() error { return e.makeFolders(p.Make) },
		func() error { return e.repairAll(ctx, writes) },
		e.setFolderModes,
		func() error { return e.eachConflict(p.Settle, workspace.DropConflict, &e.did.Settled) },
		func() error { return e.eachConflict(p.Reopen, workspace.ReopenConflict, &e.did.Reopened) },
	} {
		if err := step(); err != nil {
			return e.did, err
		}
	}
	return e.did, nil
}

func (e *execution) clearFolders(folders []history.Folder) {
	for _, folder := range slices.Backward(folders) {
		name := filepath.Join(e.Root, string(folder.Path))
		info, err := os.Lstat(name)
		if err != nil || behindLink(name) {
			continue
		}
		if err := syscall.Rmdir(name); err == nil { // one that holds anything stays
			e.did.Removed = slices.Insert(e.did.Removed, 0, history.Folder{Path: folder.Path, Mode: info.Mode()})
		}
	}
}

func (e *execution) makeFolders(folders []history.Folder) error {
	for _, folder := range folders {
		name := filepath.Join(e.Root, string(folder.Path))
		mode := cmp.Or(folder.Mode.Perm(), 0o777)
		if behindLink(name) {
			return errBehindLink(e.Name(string(folder.Path)))
		}
		if err := os.Mkdir(name, mode|0o700); err == nil {
			e.did.Made = append(e.did.Made, folder)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// setFolderModes comes last and goes innermost first, because a mode may forbid writing.
func (e *execution) setFolderModes() (err error) {
	for _, folder := range slices.Backward(e.did.Made) {
		if folder.Mode != 0 {
			err = cmp.Or(err, os.Chmod(filepath.Join(e.Root, string(folder.Path)), folder.Mode))
		}
	}
	return err
}

// conflictOp changes the conflict with an id.
type conflictOp = workspace.Op[string, workspace.None]

// eachConflict runs op on each conflict, and adds its id to did.
func (e *execution) eachConflict(conflicts []report.ConflictRef, op conflictOp, did *[]string) error {
	for _, c := range conflicts {
		if _, err := op.Do(e.Workspace, c.ID); err != nil {
			return err
		}
		*did = append(*did, c.ID)
	}
	return nil
}

func (e *execution) repairAll(ctx context.Context, files [][]report.Repair) error {
	for batch := range slices.Chunk(files, parallelWrites) {
		states, errs := make([]history.State, len(batch)), make([]error, len(batch))
		var all sync.WaitGroup
		for i, file := range batch {
			all.Go(func() { states[i], errs[i] = e.repairFile(ctx, file) })
		}
		all.Wait()
		for i, file := range batch {
			if states[i] != file[0].Current {
				effect := history.FileEffect{Path: []byte(file[0].Path), Before: file[0].Current, After: states[i]}
				e.did.Files = append(e.did.Files, effect)
			}
		}
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
}

// repairFile returns the state that it leaves the file in, also if it fails.
func (e *execution) repairFile(ctx context.Context, repairs []report.Repair) (now history.State, err error) {
	now = repairs[0].Current
	for _, r := range repairs {
		r.Current = now
		put := func() (history.State, error) { return e.put(ctx, r) }
		if r.Current.Exists() && r.Want.Exists() && (r.Current.Mode | r.Want.Mode).IsRegular() {
			key := [2]history.State{r.Current, {Hash: r.Want.Hash}}
			once, _ := e.linked.LoadOrStore(key, sync.OnceValues(put))
			put = once.(func() (history.State, error))
		}
		if now, err = put(); err != nil {
			break
		}
	}
	return now, err
}

func errBehindLink(name string) error {
	return fmt.Errorf("a link has taken the place of a folder of %s, and is not followed", name)
}

// put makes one repair, unless the file has changed since the plan was made.
func (e *execution) put(ctx context.Context, r report.Repair) (now history.State, err error) {
	now = r.Current
	if behindLink(filepath.Join(e.Root, r.Path)) {
		return now, errBehindLink(e.Name(r.Path))
	}
	text := authorship.Text{Content: r.Text}
	if r.Want.Exists() && !r.Inline {
		if text, err = workspace.Wanted.Do(e.Workspace, r); err != nil {
			return now, err
		}
	}
	ws := e.Workspace
	if r.Author != "" {
		ws = workspace.Open(e.Place, identity.Label{Actor: r.Author})
		defer ws.Close()
	}
	intent := guard.Intent{
		Expect: now, Undoes: r.Undoes, Operation: e.op.ID, Reverts: e.op.Reverts, Restores: r.Author == "",
	}
	// History keeps a file that is too large to hash only if it is removed, and not if it is written over.
	tooLarge := !now.Hash.Known() && !now.SameBytes(r.Want)
	involvesSymlink := (now.Mode|r.Want.Mode)&fs.ModeSymlink != 0
	if now.Exists() && (!r.Want.Exists() || involvesSymlink || tooLarge) {
		if _, err := ws.Apply(ctx, workspace.Write{Path: r.Path, Delete: true, Intent: intent}); err != nil {
			return now, err
		}
		now, intent.Expect = history.State{}, history.State{}
	}
	written := now
	write := workspace.Write{Path: r.Path, Content: []byte(text.Content), Mode: r.Want.Mode, Intent: intent}
	switch {
	case r.Want.Mode&fs.ModeSymlink != 0:
		written, err = ws.Link(r.Path, text.Content, intent)
	case text.Lost:
		written, err = ws.ApplyKept(ctx, write, r.Want)
	case r.Want.Exists():
		written, err = ws.Apply(ctx, write)
	}
	if err != nil {
		return now, err
	}
	return written, nil
}
